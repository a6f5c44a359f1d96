"""Builds the wheel, for pip (PEP 517) and for scripts/package. It needs only Python itself.

Usage: build_backend.py OUT PREFIX     makes a wheel of the cordon that is installed under PREFIX

Under pip it builds cordon first, unless CORDON_PREBUILT names a binary to bundle.
"""

import base64
import hashlib
import io
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION = re.findall(r"project\(cordon VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
NAME = f"cordon_sandbox-{VERSION}"
SOURCES = ["CMakeLists.txt", "LICENSE", "README.md", "pyproject.toml"]
SOURCES += ["docs", "include", "man", "profiles", "scripts", "src"]
EARLIEST_ZIP_TIME = 315532800


def metadata() -> bytes:
    return (
        f"""Metadata-Version: 2.1
Name: cordon-sandbox
Version: {VERSION}
Summary: Sandboxes for untrusted commands and agents, whose limits the Linux kernel enforces
License: Apache-2.0
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
Requires-Python: >=3.10
Description-Content-Type: text/markdown

""".encode()
        + (ROOT / "docs/sdk.md").read_bytes()
    )


def platform_tag(binary: bytes) -> str:
    """The binary needs only the C library, in the newest version that it names."""
    machine = {62: "x86_64", 183: "aarch64"}[binary[18]]  # ELF's e_machine
    minors = [int(minor) for minor in re.findall(rb"\0GLIBC_2\.(\d+)", binary)]
    return f"manylinux_2_{max(minors)}_{machine}" if minors else f"linux_{machine}"


def write_wheel(directory: Path, binary: Path, notices: list[Path]) -> str:
    tag = f"py3-none-{platform_tag(binary.read_bytes())}"
    info = f"{NAME}.dist-info"
    # Installers put a script on PATH as it is, so `cordon` starts without Python.
    script = f"{NAME}.data/scripts/cordon"
    package = Path(__file__).parent / "cordon_sandbox"
    sources = sorted([*package.glob("*.py"), package / "py.typed"])
    files = {f"{package.name}/{path.name}": path.read_bytes() for path in sources}
    files[script] = binary.read_bytes()
    for path in ROOT / "LICENSE", *notices:
        files[f"{info}/licenses/{path.name}"] = path.read_bytes()
    files[f"{info}/METADATA"] = metadata()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: cordon\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    record = "".join(f"{name},sha256={digest(data)},{len(data)}\n" for name, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    when = time.gmtime(max(EARLIEST_ZIP_TIME, int(os.environ.get("SOURCE_DATE_EPOCH", "0"))))
    wheel = f"{NAME}-{tag}.whl"
    with zipfile.ZipFile(directory / wheel, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name, when[:6])
            entry.external_attr = (0o100755 if name == script else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel


def digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def wheel_of_prefix(directory: Path, prefix: Path) -> str:
    notices = sorted((prefix / "share/doc/cordon/notices").glob("*"))
    notices += (prefix / "share/doc/cordon").glob("LGPL-*")
    return write_wheel(directory, prefix / "bin/cordon", notices)


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    if prebuilt := os.environ.get("CORDON_PREBUILT"):
        return write_wheel(Path(wheel_directory), Path(prebuilt), [])
    with tempfile.TemporaryDirectory() as prefix:
        install: list[str | Path] = [
            ROOT / "scripts/show-progress",
            ROOT / "scripts/install",
            "--prefix",
            prefix,
        ]
        if subprocess.call(install) != 0:
            sys.exit("cordon-sandbox: cannot build cordon; see above, or install a wheel")
        return wheel_of_prefix(Path(wheel_directory), Path(prefix))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    with tarfile.open(Path(sdist_directory, f"{NAME}.tar.gz"), "w:gz") as archive:
        for name in SOURCES:
            archive.add(ROOT / name, f"{NAME}/{name}")
        description = tarfile.TarInfo(f"{NAME}/PKG-INFO")
        description.size = len(metadata())
        archive.addfile(description, io.BytesIO(metadata()))
    return f"{NAME}.tar.gz"


if __name__ == "__main__":
    out, installed = map(Path, sys.argv[1:])
    print(out / wheel_of_prefix(out, installed))
