"""`keep_history` and `max_disk`. Each job's last run and its output always stay."""

import heapq
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from pycron_cli.model.records import Finish, Start, decode_line
from pycron_cli.model.state import Attempt
from pycron_cli.store.database import read_saved
from pycron_cli.store.folder import OWN_NAME, StateFolder, StoreError
from pycron_cli.store.index import index_path
from pycron_cli.store.indexer import delete_orphans
from pycron_cli.store.runlog import KEPT, rotated_segments
from pycron_cli.system.files import replace_durably

# A sweep leaves this share of `max_disk` in use, and the next comes before the rest is filled.
SWEPT_TO = 0.75

_OUTPUT_NAME = re.compile(r"[0-9a-f]{12}\.[0-9]+\.(log|tail)")
_PIPE_OR_VALUES = re.compile(r"(?P<keeper>[0-9a-f]{12})-[0-9]+|pycron-values-[0-9]+-[0-9a-f]+")
_LEFT_FOR = 86400.0  # a newer one may belong to a gate that has yet to be saved


class _Output(NamedTuple):
    """One run's output files."""

    modified: float
    size: int
    run: str
    paths: list[str]


def sweep(folder: StateFolder, keep_history: float, max_disk: int, now: float) -> None:
    # Listed before the state is read, so that no run can start unseen between the two.
    listed = ((job, _outputs(f"{folder.output}/{job}")) for job in os.listdir(folder.output))
    outputs = {job: found for job, found in listed if found}
    saved = read_saved(folder)
    states = saved.jobs.values()
    # In a cluster only the attempts show what is running here.
    precious = {run.id for state in states for run in state.runs} | saved.attempts.keys()
    precious |= {state.last.run for state in states if state.last}

    _delete_leftovers(folder, saved.attempts.values(), now)

    cutoff = now - keep_history
    delete_orphans(folder)
    own = (entry for entry in _entries(folder.path) if OWN_NAME.fullmatch(entry.name))
    sizes = {entry.path: _size(entry.stat()) for entry in own}
    used = sum(sizes.values())
    spare = []
    for job, found in outputs.items():
        for output in found:
            if output.modified < cutoff and output.run not in precious:
                _delete(output)
        found[:] = [each for each in found if each.modified >= cutoff or each.run in precious]
        total = sum(output.size for output in found)
        used += total + _size(os.stat(f"{folder.output}/{job}"))
        if deletable := sorted((each for each in found if each.run not in precious), reverse=True):
            spare.append((-total, job, deletable))
        elif not found:
            with suppress(OSError):
                os.rmdir(f"{folder.output}/{job}")
    excess = _trim_outputs(spare, used - int(max_disk * SWEPT_TO))

    doomed = []
    for path in rotated_segments(folder):
        info = os.stat(path)
        if not path.endswith(KEPT) and (info.st_mtime < cutoff or excess > 0):
            doomed.append(path)
            excess -= _size(info) + sizes.get(index_path(path), 0)
    if doomed:
        _delete_segments(folder, doomed, precious)
        delete_orphans(folder)


def _delete_leftovers(folder: StateFolder, attempts: Iterable[Attempt], now: float) -> None:
    """The pipes and values files of keepers that were killed."""
    keepers = {entry.name.partition(".")[0] for entry in _entries(folder.keepers)}
    in_use = {
        name for each in attempts for name in (f"{folder.pipes}/{each.pipe}", each.values_file)
    }
    for entry in _entries(folder.pipes):
        ours, is_old = (
            _PIPE_OR_VALUES.fullmatch(entry.name),
            entry.stat().st_mtime < now - _LEFT_FOR,
        )
        if ours and is_old and ours["keeper"] not in keepers and entry.path not in in_use:
            with suppress(OSError):
                os.unlink(entry.path)


def _trim_outputs(spare: list[tuple[int, str, list[_Output]]], excess: int) -> int:
    """Delete the oldest output of whichever job uses most, until the excess is gone."""
    heapq.heapify(spare)
    while spare and excess > 0:
        negative_total, job, deletable = heapq.heappop(spare)
        oldest = deletable.pop()
        _delete(oldest)
        excess -= oldest.size
        if deletable:
            heapq.heappush(spare, (negative_total + oldest.size, job, deletable))
    return excess


def _delete_segments(folder: StateFolder, paths: list[str], precious: set[str]) -> None:
    kept_path, draft = f"{folder.path}/{KEPT}", f"{folder.path}/runs.draft.jsonl"
    kept: dict[bytes, None] = {}
    for path in (kept_path, *paths):
        with suppress(FileNotFoundError), open(path, "rb") as file:
            for line in file:
                record = decode_line(line)
                if isinstance(record, Start | Finish) and record.run in precious:
                    kept[line.rstrip() + b"\n"] = None
    if kept:
        replace_durably(kept_path, draft, b"".join(kept))
    for path in paths if kept else (kept_path, *paths):
        with suppress(FileNotFoundError):
            os.unlink(path)


def _outputs(job_folder: str) -> list[_Output]:
    by_run: dict[str, _Output] = {}
    for entry in _entries(job_folder):
        if not _OUTPUT_NAME.fullmatch(entry.name) or entry.is_symlink():
            continue
        run = entry.name.partition(".")[0]
        parts = [*(piece for piece in _entries(entry.path) if piece.name.isdigit()), entry]
        modified, size, _, paths = by_run.get(run) or _Output(0, 0, run, [])
        by_run[run] = _Output(
            max(modified, *(part.stat().st_mtime for part in parts)),
            size + sum(_size(part.stat()) for part in parts),
            run,
            paths + [part.path for part in parts],
        )
    return list(by_run.values())


def _entries(path: str) -> Iterator[os.DirEntry[str]]:
    """Those that are still there when asked for their status, which each then remembers."""
    with suppress(OSError), os.scandir(path) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                entry.stat()
                yield entry


def _delete(output: _Output) -> None:
    for path in output.paths:
        with suppress(OSError):
            (os.rmdir if path.endswith(".tail") else os.unlink)(path)


def _size(info: os.stat_result) -> int:
    return max(info.st_size, info.st_blocks * 512)


if __name__ == "__main__":
    try:
        sweep(StateFolder(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]), time.time())
    except (OSError, StoreError) as error:
        sys.exit(f"cannot sweep the state folder: {error}")
