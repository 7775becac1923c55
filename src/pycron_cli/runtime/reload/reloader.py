"""Putting a jobfile into the engine: at the start, on request, and when it is saved."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pycron_cli.engine import EngineView
from pycron_cli.jobfile.files import stamp_of
from pycron_cli.jobfile.machine import forget_zones
from pycron_cli.model import events, notices
from pycron_cli.model.config import Config, Stamp
from pycron_cli.model.control import Reloaded
from pycron_cli.model.diagnostics import JobfileError, LeftOutError, file_error
from pycron_cli.model.schedules import Likeness, likeness, renames
from pycron_cli.runtime.console.console import Console
from pycron_cli.runtime.driver import Driver
from pycron_cli.runtime.reload.compiled import CompiledJobfile
from pycron_cli.runtime.reload.first_load import first_load, limits_of
from pycron_cli.runtime.reload.source import Stamper, read_jobfile, refuse_vanished_includes
from pycron_cli.store.database import Saved
from pycron_cli.system.helpers import Helpers
from pycron_cli.system.tasks import in_background, in_thread, yield_to_loop

_SETTLE = 1.0  # how long a saved file must stay unchanged
_MOST_ERRORS_LOGGED = 20
_BATCH = 200


class Reloader:
    """Holds the loaded jobfile's settings, and replaces its jobs when it changes."""

    def __init__(
        self,
        config: Config,
        loaded: int,
        driver: Driver,
        jobs: EngineView,
        helpers: Helpers,
        console: Console,
        configure: Callable[[CompiledJobfile], None],
    ) -> None:
        """`loaded` is the file that keeps the compiled jobfile, for a revival or a restart.

        `configure` passes each jobfile that is loaded on to the scheduler's other parts.
        """
        self.config = config  # without its jobs, which the engine holds
        self.trouble: str | None = None  # with the last reload
        self._driver, self._jobs, self._helpers = driver, jobs, helpers
        self._console, self._configure = console, configure
        self._one_at_a_time = asyncio.Lock()
        self._stamper = Stamper()
        self._tried: Stamp | None = config.stamp
        self._zones_tried: Stamp | None = None
        self._loaded = loaded
        self._watching: asyncio.Task[None] | None = None

    def load(self, jobfile: CompiledJobfile, saved: Saved) -> None:
        self._use_settings(jobfile)
        for event in first_load(jobfile.batches(), saved):
            if isinstance(event, events.JobsLoaded):
                self._console.make_room_for(job.name for job in event.jobs)
            self._driver.submit(event)

    async def file_changed(self) -> bool:
        return await self._stamper.look(self.config) not in (None, self.config.stamp)

    def watch(self) -> None:
        if not self._watching or self._watching.done():
            self._watching = in_background(self._look_for_changes())

    async def reload_quietly(self) -> None:
        """For when nobody waits for the answer: the run log has it."""
        try:
            await self.reload()
        except JobfileError:
            self._driver.turn()
            self._console.say("  `pycron check` shows the lines, and how to mend them")

    async def reload(self, dry_run: bool = False) -> Reloaded:
        async with self._one_at_a_time:
            stamp = await self._stamper.look(self.config)
            try:
                async with read_jobfile(self.config.source, self._helpers) as jobfile:
                    difference = await self._compare(jobfile)
                    if not dry_run:
                        self._notice_zones()
                        await self._apply(jobfile, difference)
            except JobfileError as error:
                if not dry_run:
                    self._tried = stamp
                    self.report_failure(error)
                raise
        return difference

    def report_failure(self, error: JobfileError) -> None:
        errors = [each.summary for each in error.diagnostics[:_MOST_ERRORS_LOGGED]]
        is_partial = isinstance(error, LeftOutError)
        self.trouble = (
            f"{'a file is left out' if is_partial else 'the last reload failed'}: {errors[0]}"
        )
        self._driver.note(notices.ReloadFailed(errors, is_partial))

    async def _look_for_changes(self) -> None:
        if self.config.settings.watch:
            await self._reload_if_saved()
        with suppress(OSError):
            stamp = await in_thread(partial(stamp_of, self.config.zone_files))
            if stamp not in (self.config.zone_stamp, self._zones_tried):
                self._zones_tried = stamp
                await self._follow_zones()

    async def _follow_zones(self) -> None:
        """The jobs stay as they were loaded, whatever has been saved since."""
        async with self._one_at_a_time:
            try:
                async with read_jobfile(self.config.source, self._helpers, self._loaded) as jobfile:
                    self._notice_zones()
                    self._use_settings(jobfile)
                    await self._load_jobs(jobfile)
            except JobfileError as error:
                self.report_failure(error)

    def _notice_zones(self) -> None:
        if stamp_of(self.config.zone_files) != self.config.zone_stamp:
            forget_zones()
            self._driver.note(notices.ZoneChanged())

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
        refuse_vanished_includes(old, new)
        added, changed, kept = {}, [], set()
        for jobs in jobfile.batches():
            for job in jobs:
                kept.add(job.name)
                known = loaded.job(job.name)
                if known and new.cluster and loaded.is_shared(job.name) == job.runs_on_every_node:
                    cause = f"{job.name} moves between one node and every node"
                    raise file_error(old.source.path, cause, "run `pycron restart`")
                if job.name not in loaded:
                    added[job.name] = likeness(job)
                elif known != job:
                    changed.append(job.name)
            await yield_to_loop()
        removed = [name for name in loaded.names() if name not in kept]
        gone = dict(filter(None, map(self._likeness_and_pause, removed if added else ())))
        renamed = renames({name: like for name, (like, _) in gone.items()}, added)
        unmatched = len(added) > len(renamed)
        pauses_lost = [
            n for n, (_, paused) in gone.items() if paused and unmatched and n not in renamed
        ]
        same = (new.settings, new.pools, new.notifiers) == (old.settings, old.pools, old.notifiers)
        return Reloaded(list(added), changed, removed, not same, renamed, pauses_lost)

    def _likeness_and_pause(self, name: str) -> tuple[str, tuple[Likeness, bool]] | None:
        found = self._jobs.find(name)
        return (name, (likeness(found[0]), found[1].pause is not None)) if found else None

    async def _apply(self, jobfile: CompiledJobfile, difference: Reloaded) -> None:
        self.trouble, self._tried = None, jobfile.config.stamp
        self._use_settings(jobfile)
        self._driver.submit(events.JobsRenamed(difference.renamed))
        for count, name in enumerate(difference.removed, 1):
            if name not in difference.renamed:
                self._driver.submit(events.JobRemoved(name))
            if count % _BATCH == 0:
                await yield_to_loop()
        await self._load_jobs(jobfile)
        lists = (difference.added, difference.changed, difference.removed)
        self._driver.note(notices.Reloaded(*lists, difference.renamed, difference.pauses_lost))
        if self.config.left_out:
            self.report_failure(LeftOutError(list(self.config.left_out)))

    async def _load_jobs(self, jobfile: CompiledJobfile) -> None:
        with suppress(OSError):  # a scheduler that finds it cut short reads the file itself
            jobfile.copy_to(self._loaded)
        position = 0
        for jobs in jobfile.batches():
            self._console.make_room_for(job.name for job in jobs)
            self._driver.submit(events.JobsLoaded(jobs, position))
            position += len(jobs)
            await yield_to_loop()

    def _use_settings(self, jobfile: CompiledJobfile) -> None:
        self.config = config = jobfile.config
        self._driver.submit(limits_of(config))
        self._configure(jobfile)
