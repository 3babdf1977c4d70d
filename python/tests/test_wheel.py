from __future__ import annotations

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from conftest import ROOT, Archive

import build_backend


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_works_outside_the_checkout(archive: Archive, binary: str, source: str) -> None:
    archive.fill(2)
    if source == "wheel":
        wanted = build_backend.pack(Path(binary), "any", Path())
    else:
        if not (ROOT / ".git").exists():
            pytest.skip("this is not a git checkout")
        wanted = f"git+file://{ROOT}"
    venv.create("env", symlinks=True)
    env = {name: value for name, value in os.environ.items() if name not in ("SLUICE_BINARY", "PYTHONPATH")}

    def run(*command: str) -> str:
        return subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout

    run(sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--no-index", "--no-cache-dir", wanted)
    assert run("env/bin/sluice", "run", archive.url + "01", "--", "cat") == "01"
    loop = "import sluice, sys; print(*(open(path).read() for path in sluice.files(sys.argv[1])))"
    assert run("env/bin/python", "-c", loop, archive.url) == "00 01\n"
