"""Where cron, anacron and systemd keep a machine's schedule."""

import os
import pwd
import stat
from collections.abc import Iterable
from contextlib import suppress

from pycron_cli.importers.crontabs import INSTALLED
from pycron_cli.importers.root import Root, current_user
from pycron_cli.importers.scripts import PERIODS
from pycron_cli.importers.survey import Survey, installed_crontab
from pycron_cli.importers.systemd.manager import SHARED_USER_FOLDERS, Manager
from pycron_cli.model.config import Dialect
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.system.trust import anyone_may_write

_SPOOLS = ("/etc/crontabs", "/var/spool/cron/crontabs", "/var/spool/cron/tabs", "/var/cron/tabs")
_CRONIE_SPOOL = "/var/spool/cron"


def survey_machine(
    root: Root,
    dialect: Dialect | None = None,
    allows_unsafe: bool = False,
    users: Iterable[str] | None = None,
) -> Survey:
    """All that this user may read. It is not finished, so that more can be added.

    `users` limits whose homes are searched, as listing every account can be slow.
    """
    survey = Survey(root, dialect=dialect or _dialect(root))

    def vet(path: str) -> str | None:
        return None if allows_unsafe else _distrust(root, path)

    for path in filter(os.path.exists, map(root, ("/etc/crontab", "/etc/anacrontab"))):
        if reason := vet(path):
            survey.skip(path, reason)
        elif os.path.getsize(root.followed(path)):
            survey.add_crontab(path)
    spools = [path for path in map(root, (*_SPOOLS, _CRONIE_SPOOL)) if os.path.isdir(path)][:1]
    for folder in filter(
        os.path.isdir, [root(f"/etc/{name}") for name in ("cron.d", *PERIODS)] + spools
    ):
        survey.add_folder(folder, vet)
    if root.is_ours and not any(os.access(f"{each}/{current_user()}", os.R_OK) for each in spools):
        with suppress(JobfileError, OSError):  # this user has none
            survey.add_crontab(INSTALLED, text=installed_crontab())
    accounts = root.accounts() if users is None else filter(None, map(root.account, users))
    _add_timers(survey, list(accounts))
    return survey


def _dialect(root: Root) -> Dialect:
    if os.path.isdir(root("/etc/crontabs")):
        return "busybox"
    is_cronie = any(map(os.path.exists, (root("/etc/cron.d/0hourly"), root("/usr/bin/cronnext"))))
    return "cronie" if is_cronie else "debian"


def _distrust(root: Root, path: str) -> str | None:
    """Cron refuses a crontab that others could have written, and so must an import."""
    if not os.access(root.followed(path), os.R_OK):
        return "this user may not read it"
    folder, name = os.path.split(path)
    if os.path.basename(folder) in PERIODS:
        return None
    info, owners = os.stat(root.followed(path)), {0, os.stat(root.path).st_uid}
    if folder not in (root("/etc"), root("/etc/cron.d")):
        if account := root.account(name):
            owners.add(account.pw_uid)
        elif os.path.exists(root("/etc/passwd")):
            return "there is no such user, so cron ignores it"
    if info.st_uid not in owners or info.st_mode & stat.S_IWGRP or anyone_may_write(info):
        return "others may write to it, so cron refuses it"
    return None


def _add_timers(survey: Survey, accounts: list[pwd.struct_passwd]) -> None:
    root, shared = survey.root, tuple(map(survey.root, SHARED_USER_FOLDERS))
    homes = {root(account.pw_dir): account.pw_name for account in reversed(accounts)}
    home = os.path.expanduser("~")  # sudo may have kept another user's
    if root.is_ours and os.path.isdir(home) and os.stat(home).st_uid == os.geteuid():
        homes[home] = current_user()
    managers = [Manager.of_system(root)] + [
        Manager.of_user(root, user, home)
        for home, user in homes.items()
        if os.path.isdir(f"{home}/.config/systemd/user")
    ]
    for manager in managers:
        for name, link in sorted(manager.enabled_timers().items()):
            if not link.startswith(shared):
                survey.add_timer(manager, name, link)
    for link in Manager(root, list(shared), None, False).enabled_timers().values():
        survey.skip(link, "it runs in each user's login session; name it to import it")
