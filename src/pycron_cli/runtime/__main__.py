"""The scheduler's own program. `pycron run` and `pycron start` exec it."""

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
from pycron_cli.runtime.launch import Plan  # noqa: E402
from pycron_cli.runtime.service import Service  # noqa: E402
from pycron_cli.runtime.system import undo_locale_coercion  # noqa: E402
from pycron_cli.schedule.errors import InvalidValueError  # noqa: E402
from pycron_cli.store.folder import StoreError  # noqa: E402


async def serve(plan: Plan) -> None:
    try:
        await Service(plan).run()
    except (StoreError, InvalidValueError, OSError) as error:
        message = printable(str(error))
        with suppress(OSError):
            if plan.report_to is not None and os.get_inheritable(plan.report_to):
                os.write(plan.report_to, message.encode())
            os.write(2, f"error: {message}\n".encode())
        os._exit(1)
    # Without teardown, which would wait for threads that a dead mount or receiver has stuck.
    os._exit(0)


def crash(loop: asyncio.AbstractEventLoop, context: dict[str, object]) -> None:
    """After a fault of ours the state in memory is suspect, and the state on disk is not."""
    loop.default_exception_handler(context)
    if not isinstance(context.get("exception"), OSError):
        os._exit(70)


if __name__ == "__main__":
    undo_locale_coercion()
    os.chdir("/")
    gc.freeze()
    sys.setswitchinterval(0.001)
    with asyncio.Runner() as runner:
        runner.get_loop().set_exception_handler(crash)
        runner.get_loop().run_until_complete(serve(msgspec.json.decode(sys.argv[2], type=Plan)))
