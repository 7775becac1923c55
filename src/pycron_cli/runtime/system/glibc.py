"""glibc's `posix_spawn`, which takes two thirds of the CPU that `Popen` does.

`os.posix_spawn` will not serve: it cannot change folder, and it holds the GIL until the exec.
"""

import ctypes
import errno
import os

from pycron_cli.runtime.system.portable import Spawn

_SETSIGDEF, _SETSIGMASK, _SETSID = 0x04, 0x08, 0x80
_FOLDER_ERRORS = (errno.EACCES, errno.ELOOP, errno.ENAMETOOLONG, errno.ENOENT, errno.ENOTDIR)
_Opaque = ctypes.c_long * 64  # larger than any of the structures
_libc = ctypes.PyDLL(None)
_without_gil = ctypes.CDLL(None)

AVAILABLE = hasattr(_libc, "posix_spawn_file_actions_addclosefrom_np")  # since 2.34

_attributes = _Opaque()
_libc.posix_spawnattr_init(_attributes)
_libc.posix_spawnattr_setflags(_attributes, _SETSIGDEF | _SETSIGMASK | _SETSID)
_libc.posix_spawnattr_setsigdefault(_attributes, _Opaque(*[-1] * 16))  # every signal


def spawn(wanted: Spawn) -> int:
    argv, env = _strings(list(wanted.argv)), _strings(list(map("=".join, wanted.env.items())))
    folder, actions, pid = os.fsencode(wanted.cwd), _Opaque(), ctypes.c_int()
    _libc.posix_spawn_file_actions_init(actions)
    failure = (
        _libc.posix_spawn_file_actions_adddup2(actions, wanted.stdin, 0)
        or _libc.posix_spawn_file_actions_adddup2(actions, wanted.output, 1)
        or _libc.posix_spawn_file_actions_adddup2(actions, wanted.output, 2)
        or _libc.posix_spawn_file_actions_addclosefrom_np(actions, 3)
        or _libc.posix_spawn_file_actions_addchdir_np(actions, folder)
        or _without_gil.posix_spawn(ctypes.byref(pid), argv[0], actions, _attributes, argv, env)
    )
    _libc.posix_spawn_file_actions_destroy(actions)
    if failure:
        culprit = wanted.cwd if failure in _FOLDER_ERRORS else None
        raise OSError(failure, os.strerror(failure), culprit)
    return pid.value


def _strings(texts: list[str]) -> ctypes.Array[ctypes.c_char_p]:
    """Encoded in one go. Raises ValueError if any holds a NUL."""
    array = (ctypes.c_char_p * (len(texts) + 1))()
    array[:-1] = [*os.fsencode("\0".join(texts)).split(b"\0")]
    return array
