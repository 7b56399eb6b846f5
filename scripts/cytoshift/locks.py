"""Locks between processes, which may run on different machines."""

import errno
import warnings
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLock

_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def acquire_lock(path: Path, wait: bool) -> BaseFileLock:
    """Raises filelock's Timeout if another process has it and `wait` is false. It ends with this process."""
    lock: BaseFileLock = FileLock(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            lock.acquire(blocking=wait)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        # As on some NFS and Lustre. The file then names its process, so that a dead one's lock can be taken over.
        lock = SoftFileLock(path.with_suffix(".owner"))
        lock.acquire(blocking=wait)
    return lock
