"""What a loop yields."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote_to_bytes

from ._bridge import Record


@dataclass(frozen=True)
class File:
    """A read-only, verified copy of a remote file. Use it wherever a path is wanted."""

    path: Path
    """Where the copy is. It ends in the file's remote name."""
    name: str
    """The file's path relative to its source."""
    url: str
    """Where it came from, without any password or signature."""

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__


@dataclass(frozen=True, eq=False)
class Task:
    """One file, or a group that belongs together. As a path, it is the first of its files.

    The files are deleted once the loop moves on.
    """

    files: tuple[File, ...]
    number: int
    """Counts from 1, and is stable when a named loop resumes."""
    epoch: int
    """The pass over the data, from 0."""
    key: str
    """What the files of a group have in common."""
    columns: Mapping[str, str]
    """The cells of the task's row in a list."""
    with_: Mapping[str, Path]
    """The files that every task shares, by name."""

    @property
    def path(self) -> Path:
        """The copy of the first file."""
        return self.files[0].path

    @property
    def name(self) -> str:
        """The first file's path relative to its source."""
        return self.files[0].name

    @property
    def url(self) -> str:
        """Where the first file came from."""
        return self.files[0].url

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__


def parse_task(lease: Record) -> Task:
    def exact(name: str) -> str:
        # If any name is not UTF-8, which JSON cannot hold, all of them are percent-encoded.
        return os.fsdecode(unquote_to_bytes(name)) if lease.get("escaped") else name

    task = lease["task"]
    return Task(
        files=tuple(
            File(path=Path(exact(path)), name=exact(file["path"]), url=file["urls"][0])
            for path, file in zip(lease["paths"], task["files"])
        ),
        number=task["number"],
        epoch=task.get("epoch", 0),
        key=exact(task.get("key", "")),
        columns=task.get("columns", {}),
        with_={name: Path(exact(path)) for name, path in lease.get("with", {}).items()},
    )
