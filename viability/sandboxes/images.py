"""The Docker image that a policy asks for: named, built from a Dockerfile, or empty."""

from __future__ import annotations

import hashlib
import io
import os
import sys
import tarfile
from pathlib import Path

from docker import DockerClient
from docker.errors import BuildError, DockerException, ImageNotFound

from viability.faults import Unavailable
from viability.sandbox import Policy
from viability.sandboxes.toolchain import SYSTEM_FOLDERS

DOCKERFILE = Path(__file__).with_name("Dockerfile")


def borrows_toolchain(policy: Policy) -> bool:
    """With no image named, a Linux host lends its own programs, so that nothing is downloaded."""
    return policy.image is None and sys.platform == "linux"


def image_for(client: DockerClient, policy: Policy) -> str:
    """The id of the image, which is fetched or built first if need be."""
    name = _empty_image(client) if borrows_toolchain(policy) else policy.image or str(DOCKERFILE)
    try:
        if os.path.isabs(name):
            folder, file = os.path.split(name)
            image, _ = client.images.build(path=folder, dockerfile=file, rm=True, forcerm=True)
            return str(image.id)
        try:
            return str(client.images.get(name).id)
        except ImageNotFound:
            return str(client.images.pull(name).id)
    except (BuildError, DockerException) as error:
        raise Unavailable(f"cannot get the image {name}: {error}") from error


def _empty_image(client: DockerClient) -> str:
    """An image that has only the host's links into /usr."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        folder = tarfile.TarInfo("usr")
        folder.type, folder.mode = tarfile.DIRTYPE, 0o755
        archive.addfile(folder)
        for name in SYSTEM_FOLDERS:
            if os.path.islink(f"/{name}"):
                link = tarfile.TarInfo(name)
                link.type, link.linkname = tarfile.SYMTYPE, os.readlink(f"/{name}")
                archive.addfile(link)
    tag = hashlib.sha256(packed.getvalue()).hexdigest()[:12]
    if not client.api.images(f"dgm-empty:{tag}", quiet=True):
        client.api.import_image_from_data(packed.getvalue(), repository="dgm-empty", tag=tag)
    return f"dgm-empty:{tag}"
