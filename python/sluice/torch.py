"""A PyTorch dataset over remote files, which resumes from a training checkpoint."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import islice
from typing import TYPE_CHECKING, TypedDict, TypeVar

import torch
import torch.distributed
from torch.utils.data import IterableDataset, get_worker_info

from ._errors import Error, InvalidError
from ._files import Files
from ._options import Locations, TrainingOptions, to_request
from ._task import Task

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Dataset", "State"]

Sample = TypeVar("Sample")

_NO_EPOCH = -1


class State(TypedDict):
    """How far one loader worker of one rank has come."""

    epoch: int
    share: int
    """Which share of the files it reads."""
    shares: int
    """How many shares there are: the ranks times the workers."""
    shuffle: int | None
    tasks: int
    """How many of its tasks it has read to their end."""
    samples: int
    """How many samples it has yielded from the next one."""


class Dataset(IterableDataset[Sample]):
    """Yields the samples that `read` finds in each file, while the next files are fetched.

    Every loader worker of every rank gets its own share of the files, and all shares are equally
    long. The rank and the world size come from torch.distributed, or else from RANK and WORLD_SIZE.
    The other options are those of `sluice.files`.

    `read` must yield the same samples each time for a file, because resuming counts them. They
    must not refer to the file, which is deleted when `read` has ended.
    """

    def __init__(
        self,
        sources: Locations,
        read: Callable[[Task], Iterable[Sample]],
        *,
        rank: int | None = None,
        world: int | None = None,
        **options: Unpack[TrainingOptions],
    ) -> None:
        if refused := sorted({"name", "keep_going", "skip", "first_epoch"} & options.keys()):
            raise InvalidError(f"a Dataset takes no `{refused[0]}`: it resumes by set_epoch and load_state_dict")
        default_rank, default_world = _rank_and_world()
        self._rank = default_rank if rank is None else rank
        self._world = default_world if world is None else world
        if not 0 <= self._rank < self._world:
            raise InvalidError(f"`rank` is {self._rank}: it counts from 0, and `world` is {self._world}")
        self._read = read
        self._options = to_request({"sources": sources, **options})
        self._shuffle = options.get("shuffle")
        self._state: State | None = None
        self._loaded: State | None = None
        # Loader workers have copies of this object, so what they must share with it is in shared memory.
        self._epoch = torch.tensor(_NO_EPOCH)
        self._has_workers = torch.tensor(False)
        for shared in (self._epoch, self._has_workers):
            shared.share_memory_()  # type: ignore[no-untyped-call]

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order and the shares of the next pass, as DistributedSampler.set_epoch does."""
        self._epoch.fill_(epoch)

    def state_dict(self) -> State:
        """Returns the position after the last sample that was yielded."""
        if self._has_workers and get_worker_info() is None:
            raise Error(
                "the position is in the loader's workers: use torchdata's StatefulDataLoader, and its state_dict"
            )
        return (self._loaded or self._state or self._first_state()).copy()

    def load_state_dict(self, state: State) -> None:
        """Makes the next pass begin at a saved position, unless set_epoch chooses another epoch."""
        self._loaded = state.copy()

    def __iter__(self) -> Iterator[Sample]:
        # This is not a generator, because a loader may ask for the state before the first sample.
        self._has_workers.fill_(get_worker_info() is not None)
        self._state = self._starting_state()
        self._loaded = None
        return self._samples(self._state)

    def _first_state(self) -> State:
        worker = get_worker_info()
        index, workers = (0, 1) if worker is None else (worker.id, worker.num_workers)
        return State(
            epoch=max(int(self._epoch), 0),
            share=index * self._world + self._rank,
            shares=workers * self._world,
            shuffle=self._shuffle,
            tasks=0,
            samples=0,
        )

    def _starting_state(self) -> State:
        first, loaded = self._first_state(), self._loaded
        if loaded is None or int(self._epoch) not in (_NO_EPOCH, loaded["epoch"]):
            return first
        if _describe_share(loaded) != _describe_share(first):
            raise InvalidError(
                f"the saved state is of {_describe_share(loaded)}, and this is {_describe_share(first)}: "
                "give each rank its own state, with the same seed and numbers of ranks and workers"
            )
        return loaded

    def _samples(self, state: State) -> Iterator[Sample]:
        position = {"rank": state["share"], "world": state["shares"], "first_epoch": state["epoch"]}
        with closing(iter(Files({**self._options, **position, "skip": state["tasks"]}))) as tasks:
            for task in tasks:
                for sample in islice(self._read(task), state["samples"], None):
                    state["samples"] += 1
                    yield sample
                state["tasks"] += 1
                state["samples"] = 0


def _describe_share(state: State) -> str:
    return f"share {state['share']} of {state['shares']} with shuffle={state['shuffle']}"


def _rank_and_world() -> tuple[int, int]:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))
