"""One rank of a training run that saves a checkpoint, for test_torch.py. It prints each batch."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import torch
import torch.distributed
from torchdata.stateful_dataloader import StatefulDataLoader

import sluice.torch

SAMPLES_PER_FILE = 5
CHECKPOINT_STEP = 13


def read(task: sluice.Task) -> Iterator[int]:
    first = int(task.path.read_text()) * SAMPLES_PER_FILE
    yield from range(first, first + SAMPLES_PER_FILE)


def main(url: str, rank: int, store: str) -> None:
    torch.distributed.init_process_group("gloo", f"file://{Path(store).absolute()}", rank=rank, world_size=2)
    dataset = sluice.torch.Dataset(url, read, shuffle=7, budget="1MB")
    loader = StatefulDataLoader(dataset, batch_size=2, num_workers=2, persistent_workers=True)
    checkpoint = Path(f"checkpoint-{rank}")
    first_epoch = 0
    if checkpoint.exists():
        first_epoch, state = torch.load(checkpoint, weights_only=False)
        loader.load_state_dict(state)
    for epoch in range(first_epoch, 3):
        dataset.set_epoch(epoch)
        for step, batch in enumerate(loader, start=1):
            # Like an exchange of gradients, this hangs unless every rank has as many batches.
            torch.distributed.all_reduce(torch.zeros(1))
            print(json.dumps([epoch, batch.tolist()]))
            if store == "first" and (epoch, step) == (1, CHECKPOINT_STEP):
                torch.save((epoch, loader.state_dict()), checkpoint)
            if store == "first" and (epoch, step) == (1, CHECKPOINT_STEP + 5):
                print("stopped")
                sys.stdin.read()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
