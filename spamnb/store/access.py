"""Who may use a model: what stands in this user's way, and to whom root's new files belong."""

import os
import pwd
import stat
from collections.abc import Iterable
from pathlib import Path


def refusal(files: Iterable[str], folder: str, *, write: bool) -> str | None:
    """The first permission that this user lacks on the way to the folder, on the files, or in the folder."""
    needs = [(str(path), os.X_OK, "enter the folder") for path in (*Path(folder).parents[::-1], folder)]
    for file in files:
        needs += [(file, os.R_OK, "read"), (file, os.W_OK, "write")][: 1 + write]
    if write:
        needs.append((folder, os.W_OK, "write in the folder"))
    for path, need, verb in needs:
        if os.path.exists(path) and not os.access(path, need, effective_ids=True):
            if need == os.W_OK and os.statvfs(path).f_flag & os.ST_RDONLY:
                return f"{path} is on a read-only file system"
            found = os.stat(path)
            return (
                f"the user {_name(os.geteuid())} has no permission to {verb} {path} "
                f"(owner {_name(found.st_uid)}, mode {stat.S_IMODE(found.st_mode):04o})"
            )
    return None


def hand_over(descriptor: int, folder: str) -> None:
    """Give what root has made in a folder to those whose folder it is, or their programs could not use it.

    That is its owner or, in a folder of root's, a group that may do more there than everybody else.
    A folder of root's that is open to all counts as part of the one above it.
    """
    if os.geteuid():
        return
    mode = stat.S_IMODE(os.fstat(descriptor).st_mode)
    for home in map(os.stat, (Path(folder), *Path(folder).parents)):
        if home.st_uid:
            os.fchown(descriptor, home.st_uid, home.st_gid)
            return
        if home.st_gid and (home.st_mode >> 3) & ~home.st_mode & stat.S_IRWXO:
            os.fchown(descriptor, -1, home.st_gid)
            os.fchmod(descriptor, mode | (home.st_mode & (mode & stat.S_IRWXU) >> 3))
            return
        if not home.st_mode & stat.S_IXOTH:
            return


def hand_over_lock(descriptor: int, folder: str) -> None:
    """Only if the file is root's, and nothing but a lock: somebody else may have put it there."""
    found = os.fstat(descriptor)
    if not (found.st_uid or found.st_size) and found.st_nlink == 1:
        hand_over(descriptor, folder)


def _name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
