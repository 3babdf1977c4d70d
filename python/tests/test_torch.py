from __future__ import annotations

import io
import json
import os
import signal
import sys
import tarfile
from collections.abc import Iterable
from itertools import islice, takewhile

import pytest
import train
import webdataset
from conftest import Archive, Python, await_true, running, staged
from torch.utils.data import DataLoader

import sluice.torch

# The test's server has threads, and the loaders may have more workers than the machine has cores.
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded", "ignore:This DataLoader will create")


def test_two_ranks_of_two_workers_are_killed_and_resume(archive: Archive, python: Python) -> None:
    files = len(archive.fill(16))
    loopback = "lo" if sys.platform == "linux" else "lo0"

    def start(store: str) -> list:
        return [python(train.__file__, archive.url, str(rank), store, GLOO_SOCKET_IFNAME=loopback) for rank in (0, 1)]

    ranks = start("first")
    before = [[json.loads(line) for line in takewhile("stopped\n".__ne__, rank.stdout)] for rank in ranks]
    for rank in ranks:
        os.killpg(rank.pid, signal.SIGKILL)
    await_true("sluice has gone", lambda: not running())
    assert staged() == []

    ranks = start("second")
    after = [[json.loads(line) for line in rank.stdout] for rank in ranks]
    assert [rank.wait() for rank in ranks] == [0, 0]

    trained = []
    for first, second in zip(before, after):
        # The five batches after the checkpoint come again, though their files had been done and deleted.
        assert second[:5] == first[-5:]
        trained.append(first[:-5] + second)
    epochs = [[[n for e, batch in batches if e == epoch for n in batch] for batches in trained] for epoch in range(3)]
    for rank0, rank1 in epochs:
        assert len(rank0) == len(rank1)
        assert sorted(rank0 + rank1) == list(range(files * train.SAMPLES_PER_FILE))
    assert len({frozenset(rank0) for rank0, _ in epochs}) == 3


@pytest.mark.parametrize("stop", [0, 7, 10, 33, 40])
def test_resuming_from_any_sample(archive: Archive, stop: int) -> None:
    archive.fill(4)

    def make() -> sluice.torch.Dataset[int]:
        return sluice.torch.Dataset(archive.url, train.read, shuffle=1, epochs=2)

    whole, first, second = list(make()), make(), make()
    head = list(islice(first, stop))
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert head + list(second) == whole
    assert list(second) == whole


def test_files_before_the_checkpoint_are_not_fetched(archive: Archive) -> None:
    names = archive.fill(4)
    dataset = sluice.torch.Dataset(archive.url, train.read)
    assert len(list(dataset)) == 20
    dataset.load_state_dict({**dataset.state_dict(), "tasks": 3, "samples": 1})
    archive.fetched.clear()
    assert list(dataset) == [16, 17, 18, 19]
    assert set(archive.fetched) & set(names) == {"03"}


def test_a_state_that_does_not_fit_is_refused(archive: Archive) -> None:
    archive.fill(4)
    dataset = sluice.torch.Dataset(archive.url, train.read, rank=0, world=2)
    dataset.load_state_dict(sluice.torch.Dataset(archive.url, train.read, rank=1, world=2).state_dict())
    with pytest.raises(sluice.InvalidError, match="its own state"):
        iter(dataset)


def test_it_feeds_webdataset(archive: Archive) -> None:
    for shard in range(4):
        with tarfile.open(archive.folder / f"shard-{shard}.tar", "w") as tar:
            for label in range(3 * shard, 3 * shard + 3):
                member = tarfile.TarInfo(f"sample{label}.cls")
                member.size = len(str(label))
                tar.addfile(member, io.BytesIO(str(label).encode()))

    def read(shard: sluice.Task) -> Iterable[tuple[int]]:
        samples = webdataset.WebDataset(str(shard), shardshuffle=False, nodesplitter=None, workersplitter=None)
        return samples.decode().to_tuple("cls")

    dataset = sluice.torch.Dataset(archive.url + "shard-{0..3}.tar", read, shuffle=7)
    assert sorted(label for (label,) in DataLoader(dataset, batch_size=None, num_workers=2)) == list(range(12))
    # This process's copy has read nothing, and must not pass that off as the position.
    with pytest.raises(sluice.Error, match="StatefulDataLoader"):
        dataset.state_dict()
