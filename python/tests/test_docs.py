"""Runs the examples of docs/python.md. test_client.py and test_wheel.py cover the daemon and installing."""

from __future__ import annotations

import io
import re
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
