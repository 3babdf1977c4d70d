"""The connection to `sluice bridge`, which does the work. Go's internal/bridge describes the protocol."""

from __future__ import annotations

import json
import logging
import os
import socket
import subprocess
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from ._binary import find_binary
from ._errors import ConflictError, DeniedError, Error, InvalidError, NotFoundError

# A Record is a JSON object, as the API's OpenAPI document describes it.
Record = dict[str, Any]

_ERRORS = {"invalid": InvalidError, "not_found": NotFoundError, "conflict": ConflictError, "denied": DeniedError}

_log = logging.getLogger("sluice")

_open_bridges: weakref.WeakSet[Bridge] = weakref.WeakSet()
# These processes were still serving other loops when their own ended. They are reaped later.
_lingering: list[subprocess.Popen[bytes]] = []


class Bridge:
    """One request to a sluice process. Leaving the `with` block ends it, and waits until it is cleared up."""

    def __init__(
        self, arguments: Sequence[str], request: Mapping[str, object], env: Mapping[str, str] | None = None
    ) -> None:
        command = [find_binary(), "bridge", *arguments]
        line = _encode(request)
        _lingering[:] = [process for process in _lingering if process.poll() is None]
        self._owner = os.getpid()
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 - __exit__ closes it.
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(None)
        _open_bridges.add(self)
        self._lines = self._socket.makefile("rb")
        with theirs:
            # In a session of its own, the process does not get Ctrl-C. It stops when the socket closes.
            self._process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=self._stderr,
                env=env,
                start_new_session=True,
            )
        self._write(line)

    def __enter__(self) -> Bridge:
        return self

    def __exit__(self, *_: object) -> None:
        if os.getpid() != self._owner:
            return
        try:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_WR)
                self._lines.read()
        finally:
            self._lines.close()
            self._socket.close()
            self._stderr.close()
        try:
            self._process.wait(timeout=0.05)
        except subprocess.TimeoutExpired:
            _lingering.append(self._process)

    def send(self, message: Mapping[str, object]) -> None:
        self._write(_encode(message))

    def receive(self) -> Record:
        """Returns the next message, after logging any warnings. It raises the error if one comes."""
        while True:
            message = self._read()
            if "warning" in message:
                _log.warning("sluice: %s", message["warning"])
            elif "error" in message:
                raise _ERRORS.get(message["error"]["kind"], Error)(message["error"]["message"])
            else:
                return message

    def _write(self, line: bytes) -> None:
        # If the process has gone, the next read says why.
        with suppress(ConnectionError):
            self._socket.sendall(line)

    def _read(self) -> Record:
        if os.getpid() != self._owner:
            raise Error("a loop cannot be carried on after a fork: start it in the process that uses it")
        with suppress(ConnectionError):
            line = self._lines.readline()
            if line.endswith(b"\n"):
                message: Record = json.loads(line)
                return message
        self._stderr.seek(0)
        said = self._stderr.read().decode(errors="replace").strip()
        raise Error(f"the sluice process ended unexpectedly: {said or 'it may have been killed'}")

    def _forget_socket(self) -> None:
        if self._socket.fileno() >= 0:
            os.close(self._socket.detach())


def _after_fork() -> None:
    # A child that kept a socket open would hide its parent's death from Sluice.
    for bridge in _open_bridges:
        bridge._forget_socket()


os.register_at_fork(after_in_child=_after_fork)


def without_none(options: Mapping[str, object]) -> dict[str, object]:
    """Returns the API's keys for keyword arguments. `with_` stands for `with`, and None for no value."""
    return {key.rstrip("_"): value for key, value in options.items() if value is not None}


def _encode(message: Mapping[str, object]) -> bytes:
    return json.dumps(message, default=_to_json).encode() + b"\n"


def _to_json(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if hasattr(value, "__index__"):  # such as NumPy's integers
        return value.__index__()
    raise TypeError(f"Sluice takes text, numbers, paths, lists and dicts, not {type(value).__name__}")
