"""The Python half of `sluice-bench python`. It runs one trial and prints its figures as JSON."""

import json
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path


def train(how: str, shards: str, budget: str, seconds_per_sample: str, limit: str) -> dict[str, float]:
    """Takes every sample of some shards, and sleeps for each as a step on a GPU would."""
    import webdataset
    from torch.utils.data import DataLoader

    def read(shard: object) -> Iterable[dict[str, bytes]]:
        samples: Iterable[dict[str, bytes]] = webdataset.WebDataset(str(shard), shardshuffle=False)
        return samples

    def through_sluice() -> Iterator[dict[str, bytes]]:
        import sluice

        for shard in sluice.files(shards, budget=budget):
            yield from read(shard)

    began = time.monotonic()
    samples: Iterable[dict[str, bytes]]
    if how == "sluice":
        samples = through_sluice()
    elif how == "torch":
        from sluice.torch import Dataset

        samples = DataLoader(Dataset(shards, read, budget=budget), batch_size=None, num_workers=1, prefetch_factor=16)
    elif how == "workers":
        dataset = webdataset.WebDataset(shards, shardshuffle=False)
        samples = DataLoader(dataset, batch_size=None, num_workers=8, prefetch_factor=16)
    else:
        samples = read(shards)
    size = 0
    for sample in samples:
        size += len(sample["bin"])
        time.sleep(float(seconds_per_sample))
        if time.monotonic() - began > float(limit):
            break
    return {"seconds": time.monotonic() - began, "bytes": size}


def first(source: str) -> dict[str, float]:
    """Times the first file of a loop, from before the package is imported."""
    began = time.monotonic()
    import sluice

    loop = iter(sluice.files(source))
    size = next(loop).path.stat().st_size
    seconds = time.monotonic() - began
    loop.close()
    return {"seconds": seconds, "bytes": size}


def empty(source: str) -> dict[str, float]:
    """Times a loop that only looks at each file, from its first file to its last."""
    import sluice

    began = ended = 0.0
    size = 0
    for task in sluice.files(source):
        size += Path(task).stat().st_size
        ended = time.monotonic()
        began = began or ended
    return {"seconds": ended - began, "bytes": size}


if __name__ == "__main__":
    trial, *arguments = sys.argv[1:]
    print(json.dumps(train(*arguments) if trial == "train" else {"first": first, "empty": empty}[trial](*arguments)))
