"""A unit's conditions and assertions, as commands for `only_if`."""

import shlex

from pycron_cli.importers.systemd.units import Setting, Unit

_TESTS = {
    "ConditionPathExists": "-e",
    "ConditionPathIsDirectory": "-d",
    "ConditionPathIsSymbolicLink": "-L",
    "ConditionFileNotEmpty": "-s",
    "ConditionFileIsExecutable": "-x",
}


def take_conditions(unit: Unit) -> list[str]:
    """Shell commands that must all succeed. What `test` cannot tell, systemd itself is asked."""
    tests, others = [], []
    for setting in unit.take_matching("Unit", r"(Condition|Assert)\w+"):
        setting = setting._replace(value=setting.read(unit.expand))
        if setting.key in _TESTS and not setting.value.startswith("|"):
            tests.append(_test(setting))
        else:
            others.append(str(setting))
    ask = shlex.join(["systemd-analyze", "condition", "--quiet", *others])
    return tests + [ask] * bool(others)


def _test(setting: Setting) -> str:
    negation = "! " * setting.value.startswith("!")
    path = setting.value.removeprefix("!").strip()
    return f"test {negation}{_TESTS[setting.key]} {shlex.quote(path)}"
