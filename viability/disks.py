"""What kind of file system a folder is on, and whether it is full."""

from __future__ import annotations

import errno
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psutil

MIN_FREE = 1 << 20
OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT)

_NETWORK = {"nfs", "nfs4", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb3", "smbfs", "panfs"}
_NETWORK |= {"wekafs", "fuse.glusterfs", "fuse.ceph-fuse", "fuse.juicefs"}
_NETWORK_WITHOUT_LOCKS = {"afs", "fuse.sshfs", "fuse.rclone", "fuse.s3fs", "fuse.gcsfuse"}
_LOCAL_LOCKS = {"nolock", "nolocks", "locallocks", "localflock", "noflock", "nobrl"}
_LOCAL_LOCKS |= {"local_lock=all", "local_lock=flock", "local_lock=posix"}
"""Options of NFS, Lustre and SMB with which a lock does not bind other machines."""


@dataclass(frozen=True)
class NetworkDisk:
    """`no_locks` is the option or type for which its locks do not reach other machines, if any."""

    kind: str
    no_locks: str = ""


def network_disk(folder: Path) -> NetworkDisk | None:
    """None for a disk of this machine. The folder need not exist yet."""
    place = folder.resolve()
    around = [d for d in psutil.disk_partitions(all=True) if place.is_relative_to(d.mountpoint)]
    disk = max(reversed(around), key=lambda d: len(d.mountpoint), default=None)
    if disk and disk.fstype in _NETWORK_WITHOUT_LOCKS:
        return NetworkDisk(disk.fstype, disk.fstype)
    if disk and disk.fstype in _NETWORK:
        return NetworkDisk(disk.fstype, min(_LOCAL_LOCKS & {*disk.opts.split(",")}, default=""))
    return None


def is_full(folder: Path, needed: int = MIN_FREE) -> bool:
    """Some file systems do not count their files, and give 0 as the total."""
    facts = os.statvfs(folder)
    return facts.f_bavail * facts.f_frsize < needed or (facts.f_files > 0 and facts.f_favail < 16)


def is_over_quota(folder: Path) -> bool:
    """Only a write can tell."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(MIN_FREE))
    except OSError as error:
        return error.errno in OUT_OF_SPACE
    return False
