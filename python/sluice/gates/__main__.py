"""Runs a function as a stage: `python -m sluice.gates FILE FUNCTION`. The <python> element starts it."""

from __future__ import annotations

import json
import os
import pickle
import sys
import traceback
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import BinaryIO, Generic, cast

from .._bridge import Record as Message
from ._framing import join_binary, join_lines, split_binary, split_lines
from ._stage import Context, Output, Record, Stage, State

_RECORDS_PER_EMIT = 10_000


class Runner(Context[State], Generic[Record, State]):
    """The stage's side of the protocol."""

    def __init__(self, stage: Stage[Record, State], start: Message, replies: BinaryIO) -> None:
        self._stage: Stage[Record, State] = stage
        self._replies = replies
        self._ended = False
        self.copy = start["copy"]
        self.sender = ""
        # A description in XML may leave out what the decorator declares.
        self.settings = {**stage.settings, **start["settings"]}
        self.parameters = {name: parameter.best for name, parameter in stage.parameters.items()}
        if stage.make_state is not None:
            self.state = stage.make_state()

    def emit(self, records: Iterable[str | bytes], output: str = "") -> None:
        if isinstance(records, (str, bytes)):
            raise TypeError("a stage gives a list of records, or yields them, and this is a single one")
        join = join_binary if self._stage.binary else join_lines
        remaining = iter(records)
        while batch := list(islice(remaining, _RECORDS_PER_EMIT)):
            send(self._replies, "emit", join(batch), output=output)

    def show(self, lines: Iterable[str] = (), note: str = "") -> None:
        send(self._replies, "show", lines=list(lines), note=note)

    def end(self) -> None:
        self._ended = True

    def answer(self, request: Message, payload: bytes) -> None:
        stage, op = self._stage, request["op"]
        self.parameters.update(request["parameters"])
        output: Output = None
        saved = b""
        if op == "process":
            self.sender = request["from"]
            records = split_binary(payload) if stage.binary else split_lines(payload)
            output = stage.process(cast("list[Record]", records), self)
        elif op == "finish" and stage.on_finish is not None:
            output = stage.on_finish(self)
        elif op == "save" and stage.make_state is not None:
            saved = pickle.dumps(self.state)
        elif op == "restore" and stage.make_state is not None:
            self.state = pickle.loads(payload)
        if output is not None:
            self.emit(output)
        if stage.make_state is None and hasattr(self, "state"):
            raise TypeError("context.state would not be saved: declare it, as in @gates.stage(state=dict)")
        send(self._replies, "done", saved, saves=stage.saves, binary=stage.binary, end=self._ended)


def send(replies: BinaryIO, op: str, payload: bytes = b"", **fields: object) -> None:
    replies.write(json.dumps({"op": op, "size": len(payload), **fields}).encode() + b"\n" + payload)
    replies.flush()


def load_stage(path: Path, name: str) -> Stage[str, object]:
    """Imports a file as a module, so that its `if __name__ == "__main__"` block does not run."""
    sys.path[0] = str(path.parent)
    module = sys.modules[path.stem] = ModuleType(path.stem)
    module.__file__ = str(path)
    try:
        SourceFileLoader(path.stem, str(path)).exec_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(f"{error}: install it, or if it is your own, ship its `folder`") from error
    stage = getattr(module, name, None)
    if not isinstance(stage, Stage):
        raise TypeError(f"{name!r} is not a stage at the top level of its file: decorate it with @gates.stage()")
    return stage


def main() -> None:
    if "SLUICE_STAGE" not in os.environ:
        sys.exit("Name a stage in a <python> element of a description, or pass it to gates.run.")
    # The protocol takes standard input and output for itself, so that the stage can print, from C too.
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    runner: Runner[str, object] | None = None
    for header in requests:
        request = json.loads(header)
        payload = requests.read(request["size"])
        try:
            runner = runner or Runner(load_stage(Path(sys.argv[1]), sys.argv[2]), request, replies)
            runner.answer(request, payload)
        except Exception:
            send(replies, "fail", error=traceback.format_exc().rstrip()[-16_000:])


if __name__ == "__main__":
    main()
