import io
import re
import shutil
import subprocess
import tarfile

import docker
import pytest

from tests.support import missing


@pytest.fixture
def base_image(need_sandbox):
    """An image with a few of this machine's programs, and no Python. None can be pulled."""
    need_sandbox("docker")
    api, name = docker.from_env().api, "dgm-test-base:1"
    if api.images(name):
        return name
    programs = [shutil.which(program) or missing(program) for program in ("busybox", "bash", "git")]
    linked = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    applets = subprocess.check_output([programs[0], "--list"], text=True).split()
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
        for library in set(re.findall(r"(/\S+) \(0x", linked)):
            archive.add(library)
        for program in programs:
            archive.add(program, f"bin/{program.rpartition('/')[2]}")
        for applet in set(applets) - {"busybox", "bash"}:
            link = tarfile.TarInfo(f"bin/{applet}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            archive.addfile(link)
        folder = tarfile.TarInfo("tmp")
        folder.type, folder.mode = tarfile.DIRTYPE, 0o1777
        archive.addfile(folder)
        users = tarfile.TarInfo("etc/passwd")
        users.size = len(text := b"root:x:0:0::/tmp:/bin/sh\n")
        archive.addfile(users, io.BytesIO(text))
    api.import_image_from_data(packed.getvalue(), *name.split(":"))
    return name
