"""Putting a jobfile into the engine: at the start, on request, and when it is saved."""

import asyncio
import os
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from pycron_cli.jobfile.files import current_stamp
from pycron_cli.model.config import Config, Stamp
from pycron_cli.model.control import Reloaded
from pycron_cli.model.diagnostics import JobfileError, file_error
from pycron_cli.model.job import Job
from pycron_cli.model.state import JobState
from pycron_cli.runtime.identity import own_program
from pycron_cli.runtime.parcel import Parcel
from pycron_cli.runtime.scheduler import Scheduler
from pycron_cli.runtime.system import scratch_file
from pycron_cli.runtime.tasks import breathe, in_background
from pycron_cli.store.database import Saved

_SETTLE = 1.0  # how long a saved file must stay unchanged
_SLOWEST_LOAD = 300.0
_MOST_ERRORS_LOGGED = 20
_BATCH = 200


class Loader:
    def __init__(self, scheduler: Scheduler) -> None:
        self.failure: JobfileError | None = None  # of the last reload
        self.one_at_a_time = asyncio.Lock()
        self._scheduler = scheduler
        self._engine = scheduler.engine
        self._tried: Stamp = scheduler.config.stamp

    def load(self, parcel: Parcel, saved: Saved) -> None:
        """The first load, which uses up `saved.jobs`."""
        self._configure(parcel.config)
        count = 0
        for batch in parcel.batches():
            self._put(batch, count, saved.jobs)
            count += len(batch)
        for name, state in saved.jobs.items():
            self._engine.remove(name, self._scheduler.now(), state, name in saved.receipts)

    def file_changed(self) -> bool:
        return self._stamp() != self._scheduler.config.stamp

    def watch(self) -> None:
        if self._scheduler.config.settings.watch and (stamp := self._stamp()) != self._tried:
            in_background(self._reload_once_settled(stamp))

    async def reload_quietly(self) -> None:
        """For when nobody waits for the answer: the run log has it."""
        try:
            await self.reload()
        except JobfileError as error:
            fixes = [f"  {d.file}:{d.line}: {d.fix}" for d in error.diagnostics if d.fix and d.line]
            self._scheduler.turn()
            for fix in fixes[:_MOST_ERRORS_LOGGED]:
                self._scheduler.console.say(fix)

    async def reload(self, dry_run: bool = False) -> Reloaded:
        async with self.one_at_a_time:
            descriptor, stamp = scratch_file(), self._stamp()
            try:
                await self.read_into(descriptor)
                parcel = Parcel(descriptor)
                difference = await self._compare(parcel)
                if not dry_run and not self._engine.stopping:
                    await self._apply(parcel, difference)
                return difference
            except JobfileError as error:
                if not dry_run:
                    self.failure, self._tried = error, stamp
                    errors = [each.summary for each in error.diagnostics[:_MOST_ERRORS_LOGGED]]
                    self._scheduler.note("reload_failed", errors=errors)
                raise
            finally:
                os.close(descriptor)

    async def read_into(self, descriptor: int, environment: dict[str, str] | None = None) -> None:
        source, children = self._scheduler.config.source, self._scheduler.supervisor.children
        argv = own_program("runtime.reader", msgspec.json.encode(source).decode())
        try:
            code = await children.run(
                argv, _SLOWEST_LOAD, stdout=descriptor, stderr=2, env=environment
            )
        except OSError as error:
            cause = f"could not be read: {error.strerror or 'too slow'}"
            raise file_error(source.path, cause) from None
        if code:
            raise file_error(source.path, f"could not be read: the reader ended with status {code}")

    def _stamp(self) -> Stamp:
        config = self._scheduler.config
        return current_stamp(config.source, config.settings.include)

    async def _reload_once_settled(self, stamp: Stamp) -> None:
        while True:
            await asyncio.sleep(_SETTLE)
            stamp, before = self._stamp(), stamp
            if stamp == before:
                break
        if stamp != self._tried and not self.one_at_a_time.locked():
            await self.reload_quietly()

    async def _compare(self, parcel: Parcel) -> Reloaded:
        old, new = self._scheduler.config, parcel.config
        if new.cluster != old.cluster:
            raise file_error(old.source.path, "[cluster] has changed", "run `pycron restart`")
        entries = self._engine.entries
        added, changed, kept = [], [], set()
        for batch in parcel.batches():
            for job in batch:
                kept.add(job.name)
                entry = entries.get(job.name)
                if entry and new.cluster and entry.shared == job.runs_on_every_node:
                    cause = f"{job.name} moves between one node and every node"
                    raise file_error(old.source.path, cause, "run `pycron restart`")
                if not entry or entry.removed:
                    added.append(job.name)
                elif entry.job != job:
                    changed.append(job.name)
            await breathe()
        removed = [
            name for name, entry in entries.items() if not entry.removed and name not in kept
        ]
        same = replace(new, digest=old.digest, stamp=old.stamp) == old
        return Reloaded(added, changed, removed, settings_changed=not same)

    async def _apply(self, parcel: Parcel, difference: Reloaded) -> None:
        scheduler = self._scheduler
        self.failure, self._tried = None, parcel.config.stamp
        self._configure(parcel.config)
        # Removals come first, so that a renamed job is never scheduled under both its names.
        for start in range(0, len(difference.removed), _BATCH):
            for name in difference.removed[start : start + _BATCH]:
                self._engine.remove(name, scheduler.now())
            scheduler.turn()
            await breathe()
        count = 0
        for batch in parcel.batches():
            self._put(batch, count, {})
            count += len(batch)
            scheduler.turn()
            await breathe()
        scheduler.note(
            "reloaded",
            added=difference.added,
            changed=difference.changed,
            removed=difference.removed,
        )
        scheduler.turn()
        if scheduler.sharing:
            scheduler.sharing.link.announce_changes()

    def _configure(self, config: Config) -> None:
        scheduler = self._scheduler
        scheduler.config = config
        scheduler.journal.log.settings = config.settings
        scheduler.supervisor.spawner.most_prepared = config.settings.max_parallel
        self._engine.configure(config.settings.max_parallel, config.pools)

    def _put(self, jobs: Iterable[Job], first: int, saved: dict[str, JobState]) -> None:
        scheduler, now = self._scheduler, self._scheduler.now()
        schedules = {}
        for order, job in enumerate(jobs, first):
            known, state = self._engine.entries.get(job.name), saved.pop(job.name, None)
            before = known.key if known else state.schedule_key if state else None
            self._engine.put(job, order, now, state)
            entry = self._engine.entries[job.name]
            if entry.key != before:
                schedules[job.name] = job.when if job.enabled else "disabled"
            if entry.shared and not known and scheduler.sharing:
                scheduler.sharing.add(job.name)
            scheduler.console.fit(job.name)
        if schedules:
            scheduler.note("schedules", schedules=schedules)
