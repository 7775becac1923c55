"""Work that gives way to a job that is nearly due."""

import asyncio
from unittest.mock import AsyncMock, Mock, patch

import pytest

from pycron_cli.runtime import driver
from pycron_cli.runtime.turn import Turn


@pytest.mark.parametrize(("due_in", "waits"), [(0.005, True), (1, False), (-1, False)])
def test_it_waits_only_for_a_turn_that_is_about_to_come(due_in, waits):
    async def sleeps():
        turns = driver.Driver(Mock(), Mock())
        turns.start(lambda _: Turn(wake=1000 + due_in), before=Mock())
        with (
            patch.object(driver, "time", Mock(time=lambda: 1000)),
            patch.object(driver, "asyncio", Mock(sleep=(sleep := AsyncMock()))),
        ):
            await turns.give_way()
        return [call.args[0] > due_in for call in sleep.await_args_list]

    assert asyncio.run(sleeps()) == [True] * waits
