"""The scheduler's own program. `pycron run` and `pycron start` exec it.

Its arguments are the jobfile, the plan and, in a revival, the count of deaths. With none it only
shows that it can be loaded, which a restart asks before the scheduler that is running gives way.
"""

import gc
import os
import sys
from contextlib import suppress

# asyncio would load OpenSSL, 4 MB that most schedulers never use. It can still be imported later.
sys.modules["ssl"] = None  # type: ignore[assignment]
import asyncio  # noqa: E402

del sys.modules["ssl"]

import msgspec  # noqa: E402

from pycron_cli.model.text import printable  # noqa: E402
from pycron_cli.runtime.daemon.launch import Plan  # noqa: E402
from pycron_cli.runtime.startup import STARTUP_ERRORS, serve  # noqa: E402
from pycron_cli.system.libc import use_one_heap  # noqa: E402
from pycron_cli.system.locale import undo_locale_coercion  # noqa: E402


async def main(plan: Plan, deaths: int) -> None:
    try:
        await serve(plan, deaths)
    except STARTUP_ERRORS as error:
        message = printable(str(error))
        with suppress(OSError):
            if plan.report_to is not None and os.get_inheritable(plan.report_to):
                os.write(plan.report_to, message.encode())
            os.write(2, f"error: {message}\n".encode())
        os._exit(1)
    # Without teardown, which would wait for threads that a dead mount or receiver has stuck.
    os._exit(0)


if __name__ == "__main__" and len(sys.argv) > 1:
    undo_locale_coercion()
    os.chdir("/")
    gc.freeze()
    use_one_heap()
    sys.setswitchinterval(0.001)
    deaths = int(sys.argv[3]) if len(sys.argv) > 3 else 0
    asyncio.new_event_loop().run_until_complete(
        main(msgspec.json.decode(sys.argv[2], type=Plan), deaths)
    )
