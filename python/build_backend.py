"""Builds the wheel, with the sluice program inside. pip calls it through pyproject.toml.

The program is one of the wheel's scripts, so the installer puts it on PATH and it runs with no
Python. `python build_backend.py BINARY PLATFORM DIR` packs a program that is built already.
"""

from __future__ import annotations

import base64
import hashlib
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).absolute().parent.parent
VERSION = (ROOT / "VERSION").read_text().strip()

METADATA = f"""\
Metadata-Version: 2.1
Name: sluice
Version: {VERSION}
Summary: Process remote datasets far larger than the local disk
Requires-Python: >=3.9
Description-Content-Type: text/markdown

"""


def build_wheel(
    wheel_directory: str, config_settings: Mapping[str, str] | None = None, metadata_directory: str | None = None
) -> str:
    """Compiles the program for this machine, and returns the wheel's name."""
    if shutil.which("go") is None:
        raise RuntimeError("building Sluice needs Go and a C compiler: install them, or install a ready-made wheel")
    with tempfile.TemporaryDirectory() as work:
        binary = Path(work, "sluice")
        subprocess.run(["go", "build", "-ldflags=-s -w", "-o", binary, "./cmd/sluice"], cwd=ROOT, check=True)
        return pack(binary, re.sub(r"[-.]", "_", sysconfig.get_platform()), Path(wheel_directory))


def build_sdist(sdist_directory: str, config_settings: Mapping[str, str] | None = None) -> str:
    """Archives the last commit, and returns the archive's name."""
    name = f"sluice-{VERSION}"
    archive = Path(sdist_directory, f"{name}.tar.gz").absolute()
    info = f"--add-virtual-file={name}/PKG-INFO:{METADATA}"
    subprocess.run(["git", "archive", f"--prefix={name}/", info, f"--output={archive}", "HEAD"], cwd=ROOT, check=True)
    return archive.name


def pack(binary: Path, platform: str, directory: Path) -> str:
    """Writes the wheel, and returns its name. Platform is a tag, or several joined by dots."""
    info = f"sluice-{VERSION}.dist-info"
    script = f"sluice-{VERSION}.data/scripts/sluice"
    tags = "".join(f"Tag: py3-none-{tag}\n" for tag in platform.split("."))
    package = ROOT / "python"
    sources = [*sorted(package.glob("sluice/**/*.py")), package / "sluice/py.typed"]
    contents = {path.relative_to(package).as_posix(): path.read_bytes() for path in sources}
    contents[script] = binary.read_bytes()
    contents[f"{info}/METADATA"] = METADATA.encode() + (ROOT / "README.md").read_bytes()
    contents[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: sluice\nRoot-Is-Purelib: false\n{tags}".encode()
    record = "".join(f"{path},sha256={_digest(data)},{len(data)}\n" for path, data in contents.items())
    contents[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    name = f"sluice-{VERSION}-py3-none-{platform}.whl"
    with zipfile.ZipFile(directory / name, "w") as wheel:
        for path, data in contents.items():
            member = zipfile.ZipInfo(path)
            member.external_attr = (0o100755 if path == script else 0o100644) << 16
            wheel.writestr(member, data, zipfile.ZIP_DEFLATED)
    return name


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()


if __name__ == "__main__":
    binary, platform, directory = sys.argv[1:]
    print(Path(directory, pack(Path(binary), platform, Path(directory))))
