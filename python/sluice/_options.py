"""The keyword arguments of the package. They are the keys of Sluice's API, and Go checks them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Literal, TypedDict, Union

from ._bridge import without_none

# A Location is a URL or a local path.
Location = Union[str, "os.PathLike[str]"]
Locations = Union[Location, Iterable[Location]]
# A Size is a number of bytes, or text such as "1.5GB".
Size = Union[int, str]
# A Duration is a number of seconds, or text such as "5m".
Duration = Union[float, str, timedelta]


class DatasetOptions(TypedDict, total=False):
    """These say which files there are, and how many are kept in stock."""

    lists: Locations
    base: Location
    headers: str | Sequence[str]
    columns: Mapping[str, str]
    checksums: Location
    include: str | Sequence[str]
    exclude: str | Sequence[str]
    sidecar: str | Sequence[str]
    dirs: bool
    unpack: bool
    follow: bool
    settle: Duration
    lower: Size
    upper: Size
    cover: Duration


class GroupingOptions(TypedDict, total=False):
    """These say how files become tasks."""

    group: str
    group_by: str
    group_size: int
    window: str
    batch: int
    shard: str
    first: int
    epochs: int
    shuffle: int | None
    drop_last: bool
    with_: Mapping[str, Location]


class PositionOptions(TypedDict, total=False):
    """These say which share of the tasks to take, and where in it to begin."""

    rank: int
    world: int
    first_epoch: int
    skip: int


class SiteOptions(TypedDict, total=False):
    """These are shared by all the loops that use one directory."""

    dir: Location
    budget: Size
    max_streams: int
    max_rate: Size
    stall: Duration


class TrainingOptions(DatasetOptions, GroupingOptions, SiteOptions, total=False):
    """These are the options of `sluice.torch.Dataset`."""


class FilesOptions(TrainingOptions, PositionOptions, total=False):
    """These are the options of `sluice.files`."""

    name: str | None
    fresh: bool
    keep_going: bool


class JobOptions(GroupingOptions, PositionOptions, total=False):
    """These are the options of `Client.submit`."""

    command: Sequence[Location]
    shell: str
    lease: bool
    template: str
    parameters: Mapping[str, str]
    pipeline: Mapping[str, str | Mapping[str, str]]
    workdir: Location
    stdout: str
    stderr: str
    output: str | Sequence[str]
    joblog: Location
    keep_order: bool
    hash_inputs: bool
    depends: Locations
    keep_done: bool
    upload_to: Location
    overwrite: bool
    webhook: str
    slots: int
    weight: int
    scratch: Size
    stream: bool
    retries: int
    timeout: Duration
    keep_going: bool
    paused: bool
    on: str
    cpus: int
    mem: Size
    time: Duration
    queue: str
    submit_args: str | Sequence[str]
    transfer: bool
    pilots: int
    fetch_on: Literal["site", "workers"]
    node_dir: Location
    node_budget: Size


class CredentialOptions(TypedDict, total=False):
    """These are the options of `Client.set_credential`. Each is the value itself, and not the name of a file."""

    user: str
    password: str
    token: str
    certificate: str
    key: str
    ca: str
    known_hosts: str
    endpoint: str
    region: str
    requester_pays: bool


_LIST_KEYS = (
    "sources",
    "lists",
    "headers",
    "include",
    "exclude",
    "sidecar",
    "datasets",
    "output",
    "depends",
    "submit_args",
)


def to_request(options: Mapping[str, object]) -> dict[str, object]:
    """Returns the API's keys and values. Where the API takes a list, one item will do, or any iterable."""
    request = without_none(options)
    for key in _LIST_KEYS:
        value = request.get(key)
        if isinstance(value, (str, os.PathLike)):
            request[key] = [value]
        elif isinstance(value, Iterable):
            request[key] = list(value)
    return request
