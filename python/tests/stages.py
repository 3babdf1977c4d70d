"""The stages of test_gates.py."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from sluice import gates


@gates.stage(stateless=True, copies=2, shortest=1, sampling=gates.Parameter(0.01, 1))
def words(lines: list[str], context: gates.Context[None]) -> Iterator[str]:
    print("printing does not disturb the protocol")
    assert context.parameters["sampling"] == 1
    for line in lines:
        yield from (word for word in line.split() if len(word) >= int(context.settings["shortest"]))


@gates.stage(state=Counter)
def count(records: list[str], context: gates.Context[Counter[str]]) -> None:
    context.state.update(records)
    context.show(note=f"it read from {context.sender}")


@count.finish
def report(context: gates.Context[Counter[str]]) -> list[str]:
    return [f"{word} {n}" for word, n in context.state.most_common()]


@gates.stage(binary=True)
def to_hex(records: list[bytes], context: gates.Context[None]) -> Iterator[str]:
    return (record.hex() for record in records)


@gates.stage(stateless=True)
def sizes(paths: list[str], context: gates.Context[None]) -> Iterator[str]:
    return (f"{path.name} {len(path.read_bytes())}" for path in map(Path, paths))


@gates.stage(state=list)
def numbers(_: list[str], context: gates.Context[list[int]]) -> Iterator[str]:
    context.state.append(len(context.state))
    if len(context.state) == 4:
        context.end()
    context.emit([str(context.state[-1])], output="odd" if context.state[-1] % 2 else "")
    yield from ()


@gates.stage(mistake="raise")
def mistaken(lines: list[str], context: gates.Context[None]) -> object:
    mistake = context.settings["mistake"]
    if mistake == "state":
        context.state = None
    return {"newline": ["a\nb"], "string": "ab", "number": [1], "state": []}[mistake]
