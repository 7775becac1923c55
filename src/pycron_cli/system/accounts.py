"""Facts about this host's users, on which checking a job and running it must agree."""

import os
import pwd

CRON_PATH = "/usr/bin:/bin"


def inherits_env(setting: bool | None, user: str | None) -> bool:
    """Unless the job says, it inherits the scheduler's variables only under the same user."""
    if setting is not None or not user:
        return setting is not False
    try:
        return pwd.getpwnam(user).pw_uid == os.geteuid()
    except KeyError:
        return False


def login_variables() -> dict[str, str]:
    """What a login or cron would set. A service manager or a container may not."""
    try:
        account = pwd.getpwuid(os.geteuid())
    except KeyError:
        return {}
    return {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name}
