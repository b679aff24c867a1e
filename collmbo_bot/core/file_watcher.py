"""Notices that files or folders have been edited, and has them loaded once the writing is over."""

import fcntl
import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from collmbo_bot.settings import SetupError

logger = logging.getLogger(__name__)

CHECK_SECONDS = 0.25
# Files must stay as they are for so many checks in a row. A save in several pieces looks valid in between.
QUIET_CHECKS = 12
# While nothing changes, a check looks at about so many of a watch's files: a larger watch sits some checks out.
FILES_PER_CHECK = 20

# Each file's inode, size and times. Links are followed, since Kubernetes updates a mount by swapping one.
Stamps = dict[Path, tuple[int, ...]]
# Reads and checks the files, and returns the step that puts them in force. Either may raise SetupError.
Load = Callable[[], Callable[[], None]]
# Is told of each load: the watch's name, and its mistake if there was one.
OnLoaded = Callable[[str, str | None], None]


@dataclass
class _WatchedFiles:
    name: str
    stamps: Callable[[], Stamps]
    load: Load
    seen: Stamps
    # How many more checks until it is loaded. None while there is nothing to load.
    wait: int | None = None
    # How many checks it has sat out in a row.
    skipped: int = 0


class FileWatcher:
    """Calls a loader when its files change.

    Polls, because change events do not cross every kind of mount. Call `check` every CHECK_SECONDS.
    """

    def __init__(self) -> None:
        self._watches: list[_WatchedFiles] = []

    def watch(self, name: str, paths: Sequence[Path], load: Load, inside: str = "**/*") -> None:
        """Have these files or folders loaded together after each edit. Call it before first reading them.

        In a folder, only what matches the pattern `inside` counts.
        """
        stamps = partial(_stamps, [path.expanduser() for path in paths], inside)
        self._watches.append(_WatchedFiles(name, stamps, load, stamps()))

    def check(self, report: OnLoaded, *, at_once: bool = False) -> None:
        """Load what has been edited and then left alone. `at_once` loads everything, without that wait."""
        for watch in self._watches:
            if watch.wait is None and not at_once and watch.skipped < len(watch.seen) // FILES_PER_CHECK:
                watch.skipped += 1
                continue
            watch.skipped = 0
            if (stamps := watch.stamps()) != watch.seen:
                watch.seen, watch.wait = stamps, QUIET_CHECKS
            if at_once:
                watch.wait = 0
            if watch.wait is None:
                continue
            if watch.wait > 0:
                watch.wait -= 1
            elif unfinished := next(filter(_is_open_for_writing, stamps), None):
                if watch.wait == 0:
                    logger.warning(
                        "%s is still open for writing. It is loaded once it is closed.", unfinished
                    )
                watch.wait = -1
            else:
                watch.wait = None
                self._load(watch, report)

    def _load(self, watch: _WatchedFiles, report: OnLoaded) -> None:
        mistake = None
        try:
            apply = watch.load()
            if watch.stamps() == watch.seen:
                apply()
        except SetupError as error:
            mistake = str(error)
        # What was read during another save counts for nothing. A later check loads that save.
        if watch.stamps() == watch.seen:
            report(watch.name, mistake)


def _stamps(paths: Sequence[Path], inside: str) -> Stamps:
    found = (file for path in paths for file in path.glob(inside))
    return {file: _stamp(file) for file in (*paths, *found)}


def _stamp(file: Path) -> tuple[int, ...]:
    try:
        status = file.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _is_open_for_writing(file: Path) -> bool:
    """Ask Linux for a read lease, which it refuses while any process writes. Only the file's owner may ask."""
    if sys.platform != "linux" or not file.is_file():
        return False
    try:
        with file.open("rb") as opened:
            # A writer that arrives during the lease is announced by a signal, and the usual one is fatal.
            fcntl.fcntl(opened, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(opened, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(opened, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        # NFS and SMB refuse a lease in the same way whenever their server has not granted one.
        return isinstance(error, BlockingIOError) and _is_on_a_local_disk(file)
    return False


def _is_on_a_local_disk(file: Path) -> bool:
    device = file.stat().st_dev
    mounts = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    own = (mount for mount in mounts if mount.split()[2] == f"{os.major(device)}:{os.minor(device)}")
    return not any(mount.partition(" - ")[2].startswith(("nfs", "cifs", "smb")) for mount in own)
