"""The loop over staged files."""

from __future__ import annotations

import os
from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING

from ._bridge import Bridge
from ._options import FilesOptions, Locations, to_request
from ._task import Task, parse_task

if TYPE_CHECKING:
    from typing_extensions import Unpack


def files(sources: Locations = (), **options: Unpack[FilesOptions]) -> Files:
    """Returns the files of a remote dataset, to loop over while the next ones are fetched.

    A source is a URL or a path: a file, a directory, a glob or a range such as {000..999}.
    Each file is deleted, and counts as done, when the loop asks for the next.

    The usual options are:
        budget: the most disk to use, such as "50GB". The default is half the free space.
        dir: where files are staged, ".sluice" by default. Loops that share it share its budget.
        name: remember what is done under this name, and skip it the next time.
        shuffle, epochs: the seed of each pass's order, and the number of passes.
        rank, world: take one of `world` shares of equal length, counting from 0.
        lists: tables or lists of files, whose cells come as `Task.columns`.
    """
    return Files({"sources": sources, **options})


class Files:
    """What `sluice.files` returns. Each `for` over it starts a loop, and stops it on leaving."""

    def __init__(self, options: Mapping[str, object]) -> None:
        self._request = to_request(options)
        self._request["workdir"] = os.getcwd()
        self._dir = os.path.abspath(str(self._request.pop("dir", ".sluice")))

    def __iter__(self) -> Generator[Task, None, None]:
        with Bridge(["loop", f"--dir={self._dir}"], self._request) as bridge:
            while "task" in (message := bridge.receive()):
                yield parse_task(message["task"])
                bridge.send({"result": "succeeded"})
