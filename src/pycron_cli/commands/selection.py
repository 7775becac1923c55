"""Which jobs a command is about: by name, by glob, or by tag."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Annotated

from typer import Argument, Option

from pycron_cli.commands.errors import CommandError
from pycron_cli.commands.location import Location, file_or_job, no_such_job
from pycron_cli.schedule.errors import did_you_mean

Jobs = Annotated[
    list[str] | None, Argument(metavar="[JOB]...", help="Names, or globs such as 'db-*'.")
]
FileOrJobs = Annotated[
    list[str] | None,
    Argument(metavar="[FILE|JOB]...", help="The jobfile or a crontab; names or globs of jobs."),
]
JobsAndTime = Annotated[
    list[str] | None,
    Argument(metavar="JOB... [TIME]", help="Names or globs, and then a time in the job's zone."),
]
Tags = Annotated[
    list[str] | None, Option("--tag", metavar="TAG", help="The jobs that have this tag.")
]


def chosen(
    location: Location, words: Sequence[str] | None, tags: Sequence[str] | None
) -> list[str]:
    """All that any word or tag stands for. Plain names pass as they are, so they cost nothing."""
    names: list[str] = []
    needs_jobs = tags or any(map(_is_glob, words or ()))
    known = _tags_by_job(location) if needs_jobs else {}
    for word in words or ():
        matches = [name for name in known if fnmatchcase(name, word)] if _is_glob(word) else [word]
        if not matches:
            raise CommandError(f'no job matches "{word}"; `pycron status` lists the jobs')
        names += matches
    for tag in tags or ():
        if not (matches := [name for name, its in known.items() if tag.lower() in its]):
            in_use = sorted({each for its in known.values() for each in its})
            hint = did_you_mean(tag, in_use, 'give it to jobs with tags = ["…"]')
            raise CommandError(f'no job has the tag "{tag}"; {hint}')
        names += matches
    return list(dict.fromkeys(names))


def required(
    location: Location, words: Sequence[str] | None, tags: Sequence[str] | None
) -> list[str]:
    if not (words or tags):
        raise CommandError("name a job, or give --tag")
    return chosen(location, words, tags)


def file_and_jobs(
    location: Location, words: Sequence[str] | None, tags: Sequence[str] | None
) -> tuple[Location, list[str] | None]:
    """The first word may be the jobfile. With no job or tag given, the jobs are None."""
    words = list(words or ())
    if words and not _is_glob(words[0]):
        location, job = file_or_job(words[0], location)
        words = words if job else words[1:]
    if len(words) > 1 or location.named_file:
        known = location.known_names() if words else []
        if unknown := [word for word in words if word not in known and not _is_glob(word)]:
            raise no_such_job(unknown[0], known)
    return location, chosen(location, words, tags) or None


def jobs_and_time(
    location: Location, words: Sequence[str] | None, tags: Sequence[str] | None
) -> tuple[list[str], str | None]:
    """The words that name jobs come first, and the rest are a time."""
    words = list(words or ())
    count = 0 if tags else min(len(words), 1)
    if len(words) > count:
        known = set(location.known_names())
        count += len(list(takewhile(lambda word: word in known or _is_glob(word), words[count:])))
    return required(location, words[:count], tags), " ".join(words[count:]) or None


def _is_glob(word: str) -> bool:
    return any(sign in word for sign in "*?[")


def _tags_by_job(location: Location) -> Mapping[str, Sequence[str]]:
    """As the scheduler has them, or else as the jobfile does."""
    return {view.name: view.tags for view in location.overview().jobs}
