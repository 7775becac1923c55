"""How our functions become typer commands, and how their errors become messages and exit codes."""

import inspect
import io
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer._click import Context, Parameter
from typer._coercion import PassThroughRuntimeParam
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from pycron_cli import __version__
from pycron_cli.commands.errors import FAILED, NOT_RUNNING, USAGE, CommandError
from pycron_cli.commands.location import Location
from pycron_cli.model.control import NOT_UNDERSTOOD
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.render.terminal import complain, show_diagnostics
from pycron_cli.runtime.control.client import NoAnswerError, NotRunningError, RequestError
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.store.folder import StoreError

# In the wrong folder, these must not start or add to some other jobfile.
_FOR_A_FILE_AT_HAND = ("run", "start", "init", "add", "import")


def _untyped(params: list[Parameter]) -> list[Parameter]:
    """Every value is a flag, or text that we read ourselves.

    Left alone, typer would import pydantic to confirm that, which nearly doubles a command's time,
    and help would show `<bool>` and `<str>`.
    """
    for param in params:
        if isinstance(param, TyperArgument | TyperOption):
            info = param.type_descriptor.parameter_info
            param._runtime_param = PassThroughRuntimeParam(info, object)
            if isinstance(param, TyperArgument) or not param.metavar:
                param.display_type_rich = lambda ctx: None  # type: ignore[method-assign]
    return params


class Group(TyperGroup):
    """The `pycron` command itself."""

    def get_params(self, ctx: Context) -> list[Parameter]:
        return _untyped(super().get_params(ctx))


class Command(TyperCommand):
    """One subcommand, whose errors become messages."""

    def get_params(self, ctx: Context) -> list[Parameter]:
        return _untyped(super().get_params(ctx))

    def collect_usage_pieces(self, ctx: Context) -> list[str]:
        arguments = (param for param in self.params if isinstance(param, TyperArgument))
        return ["[OPTIONS]", *(argument.metavar or "" for argument in arguments)]

    def invoke(self, ctx: Context) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            raise typer.Exit from None
        except Exception as error:
            raise typer.Exit(_report(error)) from None


def _report(error: Exception) -> int:
    match error:
        case JobfileError():
            show_diagnostics(error.diagnostics, sys.stderr)
            return USAGE
        case RequestError(failure=failure):
            show_diagnostics(failure.diagnostics, sys.stderr)
            is_older = failure.message == NOT_UNDERSTOOD
            complain(failure.message + "; after an upgrade, run `pycron restart`" * is_older)
            return FAILED if failure.kind == "refused" else USAGE
        case CommandError(status=status):
            complain(str(error))
            return status
        case NotRunningError():
            complain(f"no scheduler is running in {error}; `pycron start` starts one")
            return NOT_RUNNING
        case InvalidValueError():
            complain(str(error))
            return USAGE
        case UnicodeEncodeError():
            complain("an argument or path is not UTF-8 text")
            return USAGE
        case StoreError() | NoAnswerError():
            complain(str(error))
            return FAILED
        case OSError():
            complain(": ".join(filter(None, (error.filename, error.strerror or str(error)))))
            return FAILED
    raise error


def build_group(summary: str, commands: list[tuple[str, str, Callable[..., None]]]) -> TyperGroup:
    app = typer.Typer(
        cls=Group,
        help=summary,
        epilog="Example: pycron run jobs.toml",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name, panel, function in commands:
        # A docstring ends with its examples, which help shows last and unwrapped.
        text, _, examples = inspect.cleandoc(function.__doc__ or "").partition("\n\nExample: ")
        paragraphs = (" ".join(each.split()) for each in text.split("\n\n"))
        app.command(
            name,
            cls=Command,
            help="\n\n".join(paragraphs),
            epilog=f"Example: {examples}",
            rich_help_panel=panel,
        )(_with_location(name, function))
    group = typer.main.get_command(app)
    assert isinstance(group, TyperGroup)
    return group


def _with_location(name: str, function: Callable[..., None]) -> Callable[..., None]:
    """Its `location` becomes the options that name a jobfile. It may respell one of them."""
    own = dict(inspect.signature(function).parameters)
    del own["location"]
    common = inspect.signature(Location).parameters

    def command(**values: Any) -> None:
        location = Location(**{key: values[key] for key in common})
        location.may_look_further = name not in _FOR_A_FILE_AT_HAND
        function(location, **{key: values[key] for key in own})

    parameters = own | {key: each for key, each in common.items() if key not in own}
    command.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    command.__annotations__ = {key: each.annotation for key, each in parameters.items()}
    return command


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"pycron {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    pass
