"""What is remembered of a job's definition, so that a change while nobody ran can be told."""

from binascii import crc32
from collections import defaultdict
from collections.abc import Callable, Mapping

import msgspec
from msgspec import Struct

from pycron_cli.model.job import Job
from pycron_cli.schedule.timetable import At, Calendar, Every, Timetable
from pycron_cli.schedule.zone import Zone

Likeness = tuple[int, int]  # the schedule's key and a checksum of the command

_encode = msgspec.json.Encoder(enc_hook=lambda zone: zone.name).encode


class StoredSchedule(Struct, frozen=True, gc=False, array_like=True):
    """A job's schedule, as it was when it was last loaded."""

    key: int
    command: int
    encoded: msgspec.Raw  # decoded only when the schedule has changed

    @classmethod
    def of(cls, job: Job, key: int) -> "StoredSchedule":
        return cls(key, command_checksum(job), msgspec.Raw(_encode(job.timetable if key else None)))

    def timetable(self, zone_named: Callable[[str], Zone]) -> Timetable | None:
        try:
            found: Timetable | None = msgspec.json.decode(
                self.encoded, type=Calendar | Every | At | None, dec_hook=lambda _, n: zone_named(n)
            )
        except ValueError:
            return None
        return found


def command_checksum(job: Job) -> int:
    """Of what the job does, wherever its jobfile lies."""
    paths = [path.removeprefix(job.folder) for path in (job.cwd, *job.env_file)]
    return crc32(repr((job.command, job.env, job.stdin, job.user, paths)).encode())


def likeness(job: Job) -> Likeness:
    return job.schedule_key, command_checksum(job)


def renames(removed: Mapping[str, Likeness], added: Mapping[str, Likeness]) -> dict[str, str]:
    """The new name of each removed job that an added one matches. Equals are paired in order."""
    candidates: defaultdict[Likeness, list[str]] = defaultdict(list)
    for name, like in reversed(list(added.items())):
        candidates[like].append(name)
    return {name: candidates[like].pop() for name, like in removed.items() if candidates[like]}
