"""Container images, as archives made by skopeo and in a real registry."""

import hashlib
import json
import re
from pathlib import Path

from .cache import tool
from .releases import ARCH, Release, tar
from .site import Site

COMPRESSORS = {
    ".gz": "gzip",
    ".tgz": "gzip",
    ".zst": "zstd --long=25",
    ".tzst": "zstd --long=25",
    ".bz2": "bzip2",
    ".tbz": "bzip2",
    ".lz4": "lz4",
}


class Image:
    """`name` is REPOSITORY:TAG. A layer, lowest first, is a dict of files or a tar archive."""

    def __init__(self, site: Site, name: str, *layers: dict[str, bytes] | bytes, arch: str = ARCH):
        self.name = name
        self._site = site
        archives = [tar(layer) if isinstance(layer, dict) else layer for layer in layers]
        digests = [hashlib.sha256(archive).hexdigest() for archive in archives]
        rootfs = {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in digests]}
        config = {"os": "linux", "architecture": arch, "config": {}, "rootfs": rootfs}
        members = [f"{digest}.tar" for digest in digests]
        files = dict(zip(members, archives, strict=True))
        files["config.json"] = json.dumps(config).encode()
        files["manifest.json"] = json.dumps([{"Config": "config.json", "Layers": members}]).encode()
        self._source = site.new_path("image.tar")
        self._source.write_bytes(tar(files))

    def copy_to(self, destination: str, *options: str) -> None:
        """`skopeo copy`, to any place that it can name."""
        source = f"docker-archive:{self._source}"
        self._site.run(["skopeo", "copy", "--quiet", *options, source, destination])

    def archive(self, suffix: str = ".tar", *, oci: bool = False, name: str = "") -> Path:
        """In `docker save`'s layout or OCI's, compressed as the suffix says."""
        plain = self._site.new_path("archive.tar")
        self.copy_to(f"{'oci' if oci else 'docker'}-archive:{plain}:{name or self.name}")
        if suffix == ".tar":
            return plain
        packed = self._site.new_path(f"archive{suffix}")
        self._site.run(f"{COMPRESSORS[packed.suffix]} <{plain} >{packed}")
        return packed


def installer_name(release: Release) -> str:
    return f"rancher/system-agent-installer-{release.program}:{release.version.replace('+', '-')}"


def installer_image(site: Site, release: Release) -> Image:
    """A STAND-IN for Rancher's installer image, under that image's name."""
    return Image(site, installer_name(release), release.installer_files())


class Registry:
    """Debian's docker-registry. With `tls`, its certificate is from the site's CA."""

    USER = "puller"
    PASSWORD = "registry-secret"
    _PASSWORD_BCRYPT = "$2b$04$Yfwm0/7Y1ipJiRAfkzKkvOHWm0vZiW3V6gzUK5VweBhmmSVVnJJjK"

    def __init__(self, site: Site, *, tls: bool = False, password: bool = False, port: int = 0):
        self.port = port or site.free_port()
        self.host = f"{site.name_for('registry')}:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        self.dir = site.new_path("registry")
        self.dir.mkdir()
        self._login = [f"--dest-creds={self.USER}:{self.PASSWORD}"] if password else []
        config = {
            "version": "0.1",
            "log": {"level": "warn"},
            "storage": {"filesystem": {"rootdirectory": str(self.dir)}},
            "http": {"addr": f"{site.address}:{self.port}", "secret": "lab"},
        }
        if tls:
            crt, key = site.certificate("registry").save(self.dir / "tls")
            config["http"]["tls"] = {"certificate": str(crt), "key": str(key)}
        if password:
            (self.dir / "htpasswd").write_text(f"{self.USER}:{self._PASSWORD_BCRYPT}\n")
            config["auth"] = {"htpasswd": {"realm": "lab", "path": str(self.dir / "htpasswd")}}
        (self.dir / "config.yaml").write_text(json.dumps(config))
        self.process = site.spawn([tool("docker-registry"), "serve", self.dir / "config.yaml"])
        self.process.wait_until(lambda: site.accepts(self.port), 60, "the registry to listen")

    def push(self, image: Image, *options: str, name: str = "") -> str:
        """Returns the full reference. Options are skopeo's, such as --dest-compress-format=zstd."""
        reference = f"{self.host}/{name or image.name}"
        image.copy_to(f"docker://{reference}", "--dest-tls-verify=false", *self._login, *options)
        return reference

    def downloads(self) -> list[str]:
        """The paths of the manifests and blobs that it has served."""
        return re.findall(r'"GET (/v2/\S+/(?:blobs|manifests)/\S+) \S+" 20', self.process.output())
