"""Who could change what a path leads to."""

import errno
import os
import stat
from collections.abc import Iterator

_MOST_LINKS = 40


def steps_to(path: str) -> Iterator[tuple[str, os.stat_result]]:
    """Every folder, link and file that is passed on the way to an absolute path."""
    here, ahead, links = "/", path.split("/")[::-1], 0
    yield here, os.lstat(here)
    while ahead:
        step = os.path.normpath(os.path.join(here, ahead.pop()))
        info = os.lstat(step)
        yield step, info
        if not stat.S_ISLNK(info.st_mode):
            here = step
        elif (links := links + 1) > _MOST_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
        else:
            target = os.readlink(step)
            here = "/" if os.path.isabs(target) else here
            ahead += target.split("/")[::-1]


def anyone_may_write(info: os.stat_result) -> bool:
    """In a sticky folder, nobody can replace another's file. A device holds nothing to change."""
    harmless = stat.S_ISLNK(info.st_mode) or stat.S_ISCHR(info.st_mode)
    sticky = stat.S_ISDIR(info.st_mode) and info.st_mode & stat.S_ISVTX
    return bool(info.st_mode & stat.S_IWOTH) and not (harmless or sticky)


def only_root_can_change(path: str) -> bool:
    try:
        steps = [info for _, info in steps_to(path)]
    except OSError:
        return False
    # Anyone may put a hard link to a file of root's into a sticky folder.
    may_be_planted = steps[-1].st_nlink > 1 and not stat.S_ISDIR(steps[-1].st_mode)
    for info in steps:
        is_shared = not stat.S_ISLNK(info.st_mode) and info.st_mode & stat.S_IWGRP and info.st_gid
        if info.st_uid or is_shared or anyone_may_write(info):
            return False
    return not (may_be_planted and steps[-2].st_mode & stat.S_IWOTH)
