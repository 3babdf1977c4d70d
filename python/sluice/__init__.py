"""Loop over a remote dataset that is far larger than the local disk.

    for path in sluice.files("https://host/shard-{000..999}.tar", budget="50GB"):
        train(path)

`sluice.Client` talks to a daemon, `sluice.torch` feeds PyTorch, and `sluice.gates` makes pipelines.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from ._client import Client
from ._errors import ConflictError, DeniedError, Error, InvalidError, NotFoundError
from ._files import Files, files
from ._task import File, Task

__all__ = [
    "Client",
    "ConflictError",
    "DeniedError",
    "Error",
    "File",
    "Files",
    "InvalidError",
    "NotFoundError",
    "Task",
    "files",
]

if TYPE_CHECKING:
    from . import gates as gates
    from . import torch as torch
else:

    def __getattr__(name: str) -> ModuleType:
        # These are imported on first use, because PyTorch is slow to load and may not be installed.
        if name in ("gates", "torch"):
            return import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
