"""Help can be read on an ordinary terminal."""

import pytest

from pycron_cli.commands.app import command_tree


@pytest.mark.parametrize("name", command_tree().commands)
def test_no_option_or_path_is_cut_short_at_80_columns(name, capsys, monkeypatch):
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 80)
    with pytest.raises(SystemExit):
        command_tree(name).main([name, "--help"], prog_name="pycron")
    shown = capsys.readouterr().out
    assert "--allow-unsafe-permissions" in shown and "…" not in shown
