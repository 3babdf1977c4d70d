"""What the author of a stage declares, and what the stage sees when it runs."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, Literal, Optional, TypeVar, Union

State = TypeVar("State")
# A Record is a line of text, or bytes in a binary stage.
Record = TypeVar("Record", str, bytes)
# Output is what a stage's function returns or yields.
Output = Optional[Iterable[Union[str, bytes]]]


@dataclass(frozen=True)
class Parameter:
    """A value that trades accuracy for speed. Sluice moves it, within its range, to keep up with a deadline."""

    min: float
    max: float
    initial: float | None = None
    higher: Literal["slower", "faster"] = "slower"
    relieves: Literal["all", "downstream"] = "all"

    @property
    def best(self) -> float:
        """The most accurate value."""
        return self.min if self.higher == "faster" else self.max


# A Value is a parameter, or else a setting.
Value = Union[Parameter, str, float]


class Context(ABC, Generic[State]):
    """A stage's view of the pipeline around it."""

    state: State
    """What the stage remembers between batches. It is pickled into checkpoints."""
    parameters: dict[str, float]
    """The value of each parameter now."""
    settings: dict[str, str]
    copy: int
    """Tells this copy of the stage from the others, counting from 1."""
    sender: str
    """The stage that sent this batch."""

    @abstractmethod
    def emit(self, records: Iterable[str | bytes], output: str = "") -> None:
        """Sends records at once, to the main output or to a named one."""

    @abstractmethod
    def show(self, lines: Iterable[str] = (), note: str = "") -> None:
        """Publishes the result so far, and a note on how far to trust it."""

    @abstractmethod
    def end(self) -> None:
        """Says that a source, which is a stage with no inputs, has no more after this call."""


_Self = TypeVar("_Self", bound="_Configured")


class _Configured:
    """A stage with its number of copies, its parameters and its settings."""

    def __init__(self, name: str, copies: int, values: Mapping[str, Value]) -> None:
        self.name = name
        self.copies = copies
        self.values = values

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {name: value for name, value in self.values.items() if isinstance(value, Parameter)}

    @property
    def settings(self) -> dict[str, str]:
        return {name: str(value) for name, value in self.values.items() if not isinstance(value, Parameter)}

    def using(self: _Self, *, copies: int | None = None, **values: Value) -> _Self:
        """Returns the same stage with other copies, parameters or settings, for `gates.run`."""
        changed = copy.copy(self)
        changed.copies = self.copies if copies is None else copies
        changed.values = {**self.values, **values}
        return changed


class Builtin(_Configured):
    """One of Sluice's own stages."""


def builtin(name: str, *, copies: int = 1, **values: Value) -> Builtin:
    """Returns one of Sluice's own stages, such as "count" or "merge", with its parameters and settings."""
    return Builtin(name, copies, values)


class Stage(_Configured, Generic[Record, State]):
    """A function that has been made a stage."""

    def __init__(
        self,
        process: Callable[[list[Record], Context[State]], Output],
        *,
        make_state: Callable[[], State] | None,
        saves: bool,
        binary: bool,
        copies: int,
        values: Mapping[str, Value],
    ) -> None:
        super().__init__(process.__name__, copies, values)
        self.process: Callable[[list[Record], Context[State]], Output] = process
        self.make_state = make_state
        self.saves = saves
        self.binary = binary
        self.on_finish: Callable[[Context[State]], Output] | None = None

    def finish(self, function: Callable[[Context[State]], Output]) -> Callable[[Context[State]], Output]:
        """Decorates a function that yields the stage's last records, once its inputs have ended."""
        self.on_finish = function
        return function


def stage(
    *,
    state: Callable[[], State] | None = None,
    stateless: bool = False,
    binary: bool = False,
    copies: int = 1,
    **values: Value,
) -> Callable[[Callable[[list[Record], Context[State]], Output]], Stage[Record, State]]:
    """Makes a stage of a function that takes a batch of records and a `Context`, and yields records.

    A pipeline resumes after a crash only if each of its stages either has a `state` or is `stateless`.

    Args:
        state: makes the first `Context.state`, which must hold all that the stage remembers.
        stateless: says that the stage remembers nothing between batches.
        binary: says that records are bytes, and not lines of text.
        copies: how many processes run the stage.
        values: each `Parameter` is a parameter, and anything else is a setting.
    """

    def decorate(process: Callable[[list[Record], Context[State]], Output]) -> Stage[Record, State]:
        saves = stateless or state is not None
        return Stage(process, make_state=state, saves=saves, binary=binary, copies=copies, values=values)

    return decorate
