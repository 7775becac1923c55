"""Putting a jobfile into the engine: at the start, on request, and when it is saved."""

import asyncio
from collections.abc import Callable, Container

from msgspec.structs import replace

from pycron_cli.engine import EngineView
from pycron_cli.model import events, notices
from pycron_cli.model.config import Config, Stamp
from pycron_cli.model.control import Reloaded
from pycron_cli.model.diagnostics import JobfileError, file_error
from pycron_cli.model.state import JobState
from pycron_cli.runtime.console.console import Console
from pycron_cli.runtime.driver import Driver
from pycron_cli.runtime.reload.compiled import CompiledJobfile
from pycron_cli.runtime.reload.source import Stamper, read_jobfile
from pycron_cli.system.helpers import Helpers
from pycron_cli.system.tasks import in_background, yield_to_loop

_SETTLE = 1.0  # how long a saved file must stay unchanged
_MOST_ERRORS_LOGGED = 20
_BATCH = 200


class Reloader:
    """Holds the loaded jobfile's settings, and replaces its jobs when it changes."""

    def __init__(
        self,
        config: Config,
        driver: Driver,
        jobs: EngineView,
        helpers: Helpers,
        console: Console,
        configure: Callable[[CompiledJobfile], None],
    ) -> None:
        """`configure` passes each jobfile that is loaded on to the scheduler's other parts."""
        self.config = config  # without its jobs, which the engine holds
        self.trouble: str | None = None  # with the last reload
        self._driver, self._jobs, self._helpers = driver, jobs, helpers
        self._console, self._configure = console, configure
        self._one_at_a_time = asyncio.Lock()
        self._stamper = Stamper()
        self._tried: Stamp | None = config.stamp
        self._watching: asyncio.Task[None] | None = None

    def load(
        self, jobfile: CompiledJobfile, states: dict[str, JobState], shared: Container[str]
    ) -> None:
        """The first load, which uses up `states`."""
        self._use_settings(jobfile)
        position = 0
        for jobs in jobfile.batches():
            self._console.make_room_for(job.name for job in jobs)
            known = {job.name: states.pop(job.name) for job in jobs if job.name in states}
            self._driver.submit(events.JobsLoaded(jobs, position, known))
            position += len(jobs)
        for name, state in states.items():
            self._driver.submit(events.JobRemoved(name, state, name in shared))

    async def file_changed(self) -> bool:
        return await self._stamper.look(self.config) not in (None, self.config.stamp)

    def watch(self) -> None:
        if self.config.settings.watch and (not self._watching or self._watching.done()):
            self._watching = in_background(self._reload_if_saved())

    async def reload_quietly(self) -> None:
        """For when nobody waits for the answer: the run log has it."""
        try:
            await self.reload()
        except JobfileError as error:
            fixes = [f"  {d.file}:{d.line}: {d.fix}" for d in error.diagnostics if d.fix and d.line]
            self._driver.turn()
            for fix in fixes[:_MOST_ERRORS_LOGGED]:
                self._console.say(fix)

    async def reload(self, dry_run: bool = False) -> Reloaded:
        async with self._one_at_a_time:
            stamp = await self._stamper.look(self.config)
            try:
                async with read_jobfile(self.config.source, self._helpers) as jobfile:
                    difference = await self._compare(jobfile)
                    if not dry_run:
                        await self._apply(jobfile, difference)
            except JobfileError as error:
                if not dry_run:
                    self._tried = stamp
                    self.report_failure(error)
                raise
        return difference

    def report_failure(self, error: JobfileError) -> None:
        errors = [each.summary for each in error.diagnostics[:_MOST_ERRORS_LOGGED]]
        self.trouble = f"the last reload failed: {errors[0]}"
        self._driver.note(notices.ReloadFailed(errors))

    async def _reload_if_saved(self) -> None:
        before, stamp = self._tried, await self._stamper.look(self.config, None)
        while stamp not in (before, None):
            await asyncio.sleep(_SETTLE)
            before, stamp = stamp, await self._stamper.look(self.config, None)
        if stamp not in (self._tried, None) and not self._one_at_a_time.locked():
            await self.reload_quietly()

    async def _compare(self, jobfile: CompiledJobfile) -> Reloaded:
        old, new, loaded = self.config, jobfile.config, self._jobs
        if new.cluster != old.cluster:
            raise file_error(old.source.path, "[cluster] has changed", "run `pycron restart`")
        added, changed, kept = [], [], set()
        for jobs in jobfile.batches():
            for job in jobs:
                kept.add(job.name)
                known = loaded.job(job.name)
                if known and new.cluster and loaded.is_shared(job.name) == job.runs_on_every_node:
                    cause = f"{job.name} moves between one node and every node"
                    raise file_error(old.source.path, cause, "run `pycron restart`")
                if job.name not in loaded:
                    added.append(job.name)
                elif known != job:
                    changed.append(job.name)
            await yield_to_loop()
        removed = [name for name in loaded.names() if name not in kept]
        same = replace(new, digest=old.digest, stamp=old.stamp) == old
        return Reloaded(added, changed, removed, settings_changed=not same)

    async def _apply(self, jobfile: CompiledJobfile, difference: Reloaded) -> None:
        self.trouble, self._tried = None, jobfile.config.stamp
        self._use_settings(jobfile)
        # Removals come first, so that a renamed job is never scheduled under both its names.
        for count, name in enumerate(difference.removed, 1):
            self._driver.submit(events.JobRemoved(name))
            if count % _BATCH == 0:
                await yield_to_loop()
        position = 0
        for jobs in jobfile.batches():
            self._console.make_room_for(job.name for job in jobs)
            self._driver.submit(events.JobsLoaded(jobs, position))
            position += len(jobs)
            await yield_to_loop()
        self._driver.note(
            notices.Reloaded(difference.added, difference.changed, difference.removed)
        )

    def _use_settings(self, jobfile: CompiledJobfile) -> None:
        self.config = config = jobfile.config
        self._driver.submit(events.LimitsSet(config.settings.max_parallel, config.pools))
        self._configure(jobfile)
