"""Runs the examples of docs/python.md. test_client.py and test_wheel.py cover the daemon and installing."""

from __future__ import annotations

import io
import os
import re
import subprocess
import tarfile
from pathlib import Path

import pytest
from conftest import ROOT, Archive, Python

PRELUDE = """
import sluice
rank = 0
def train(item):
    print("trained")
"""


def example(heading: str, url: str) -> str:
    page = (ROOT / "docs/python.md").read_text()
    code = re.findall(rf"# {heading}\n.*?```python\n(.*?)```", page, re.DOTALL)[0]
    return code.replace("https://data.example.org/", url).replace("..999", "..003").replace("50GB", "50MB")


@pytest.mark.parametrize(("heading", "steps"), [("Python", 4), ("Ranks", 3), ("PyTorch", 6)])
def test_the_loops(archive: Archive, python: Python, heading: str, steps: int) -> None:
    for shard in range(4):
        with tarfile.open(archive.folder / f"shard-{shard:03}.tar", "w") as tar:
            member = tarfile.TarInfo("sample.cls")
            member.size = 1
            tar.addfile(member, io.BytesIO(b"7"))
    code = example(heading, archive.url).replace("shards/", "")
    assert python("-c", PRELUDE + code).stdout.read() == "trained\n" * steps


def test_the_pipeline(archive: Archive, python: Python) -> None:
    (archive.folder / "book").write_text("A gate\na weir\n")
    Path("script.py").write_text(example("Pipelines", archive.url).replace("books/", "").replace("1GB", "1MB"))
    assert python("script.py").stdout.read() == "['a 2', 'gate 1', 'weir 1']\n"


def test_the_pipeline_tutorial(binary: str, python: Python) -> None:
    page = (ROOT / "docs/tutorial-pipeline.md").read_text()
    in_the_shell, _ = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    Path("common.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
    with subprocess.Popen([binary, "demo", "--serve"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stdout if "DATA=" in line).split("=")[1].strip()
            env = {**os.environ, "DATA": url, "LC_ALL": "C", "PATH": f"{Path(binary).parent}:{os.environ['PATH']}"}
            expected = subprocess.check_output(in_the_shell, shell=True, env=env, text=True).split()
            assert len(expected) == 6
            assert python("common.py", DATA=url).stdout.read().split() == expected
        finally:
            server.terminate()


def test_the_loop_of_the_readme(archive: Archive, python: Python) -> None:
    (archive.folder / "shard-000.tar").write_text("data")
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    code = code.replace("https://data.example.org/", archive.url).replace("..999", "..000").replace("50GB", "50MB")
    assert python("-c", PRELUDE + code).stdout.read() == "trained\n"
