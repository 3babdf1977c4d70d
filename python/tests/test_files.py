from __future__ import annotations

import os
import random
import shutil
import signal
import socket
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from conftest import Archive, Python, await_true, running, staged

import sluice
from sluice._options import FilesOptions


def names(source: str, **options: object) -> list[str]:
    return [task.name for task in sluice.files(source, **options)]


def test_a_dataset_larger_than_the_budget(archive: Archive) -> None:
    expected = archive.fill(20, size=100_000)
    seen = []
    for path in sluice.files(archive.url, budget="400kB"):
        with open(path) as file:
            assert file.read() == path.name * 50_000
        assert path.url == archive.url + path.name
        assert len(staged()) <= 4
        seen.append(path.name)
    assert seen == expected
    assert staged() == running() == []


def test_a_task_has_its_files_and_columns(archive: Archive) -> None:
    archive.fill(3)
    Path("table.csv").write_text(f"url,label\n{archive.url}00,cat\n{archive.url}01,dog\n")
    assert [task.columns["label"] for task in sluice.files(lists=Path("table.csv"))] == ["cat", "dog"]
    batches = [
        ([Path(file).read_text() for file in task.files], task.with_["reference"].read_text())
        for task in sluice.files(archive.url, batch=2, with_={"reference": archive.url + "02"})
    ]
    assert batches == [(["00", "01"], "02"), (["02"], "02")]


def test_directories_and_sidecars() -> None:
    for name in ["data/a.zarr/v/0", "data/a.zarr/meta", "data/x.bam", "data/x.bam.bai"]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(name)
    stores = [(task.name, (task.path / "v/0").read_text()) for task in sluice.files("data/*.zarr", dirs=True)]
    assert stores == [("a.zarr", "data/a.zarr/v/0")]
    indexes = [
        (len(task.files), Path(f"{task}.bai").read_text()) for task in sluice.files("data/*.bam", sidecar=".bai")
    ]
    assert indexes == [(1, "data/x.bam.bai")]


def test_members_of_archives(archive: Archive) -> None:
    Path("data/d").mkdir(parents=True)
    Path("data/d/x.txt").write_text("a member")
    for kind in ["zip", "gztar"]:
        shutil.make_archive(str(archive.folder / "a"), kind, "data")
    members = {task.name: task.path.read_text() for task in sluice.files(archive.url, unpack=True)}
    assert members == {"a.zip/d/x.txt": "a member", "a.tar.gz/d/x.txt": "a member"}


def test_a_name_that_is_not_utf8() -> None:
    name = os.fsdecode(b"caf\xe9 100%.txt")
    Path("data").mkdir()
    Path("data", name).write_text("found")
    assert [(task.name, task.path.read_text()) for task in sluice.files("data")] == [(name, "found")]


def test_a_named_loop_resumes_at_the_file_that_raised(archive: Archive) -> None:
    expected = archive.fill(6)

    def fail_at(name: str) -> None:
        for task in sluice.files(archive.url, name="scan"):
            if task.name == name:
                raise KeyError(name)

    with pytest.raises(KeyError):
        fail_at("02")
    assert staged() == running() == []
    assert names(archive.url, name="scan") == expected[2:]
    assert names(archive.url, name="scan") == []
    assert names(archive.url, name="scan", fresh=True) == expected


def test_an_unnamed_loop_starts_afresh_after_a_break(archive: Archive) -> None:
    expected = archive.fill(6)
    loop = sluice.files(archive.url)
    for task in loop:
        if task.name == "02":
            break
    assert staged() == running() == []
    assert [task.name for task in loop] == expected


# This loop stops at its third file until it is signalled. Its forked child outlives it.
STOPPING_LOOP = """
import os, signal, sys, sluice
for task in sluice.files(sys.argv[1], name=sys.argv[2] or None):
    if task.number == 3:
        if os.fork() == 0:
            sys.stdin.read()
            os._exit(0)
        print("stopped")
        sys.stdin.read()
"""


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_nothing_behind(archive: Archive, python: Python, sent: signal.Signals) -> None:
    expected = archive.fill(6)
    process = python("-c", STOPPING_LOOP, archive.url, "scan")
    assert process.stdout.readline() == "stopped\n"
    assert staged()
    process.send_signal(sent)
    await_true("sluice has gone", lambda: not running())
    assert staged() == []
    assert names(archive.url, name="scan") == expected[2:]


def test_the_next_loop_clears_up_after_a_kill_of_sluice_itself(archive: Archive, binary: str) -> None:
    expected = archive.fill(6)
    loop = iter(sluice.files(archive.url))
    next(loop)
    (pid,) = running()
    os.kill(pid, signal.SIGKILL)
    with pytest.raises(sluice.Error, match="ended unexpectedly"):
        list(loop)
    assert names(archive.url + "00") == expected[:1]
    assert staged() == []
    assert "loop-" not in subprocess.run([binary, "status"], capture_output=True, text=True, check=False).stdout


def test_processes_share_one_budget(archive: Archive, python: Python) -> None:
    expected = archive.fill(24, size=100_000)
    script = """
import sys, sluice
for task in sluice.files(sys.argv[1], budget="600kB", name="scan", rank=int(sys.argv[2]), world=3):
    print(task.name)
    input()
"""
    ranks = [python("-c", script, archive.url, str(rank)) for rank in range(3)]
    seen = []
    for _ in range(8):
        # As in training, no rank moves on until all have a file.
        seen += [rank.stdout.readline().strip() for rank in ranks]
        assert len(staged()) <= 6
        await_true("one sluice serves all three", lambda: len(running()) == 1)
        for rank in ranks:
            print(file=rank.stdin, flush=True)
    assert [rank.wait() for rank in ranks] == [0, 0, 0]
    assert sorted(seen) == expected


def test_a_loop_outlives_the_one_that_it_joined(archive: Archive) -> None:
    expected = archive.fill(4)
    deep = Path("d" * 120)  # The path of a socket in it is too long to connect to.
    first = iter(sluice.files(archive.url, dir=deep, budget="1MB", name="first"))
    second = iter(sluice.files(archive.url, dir=deep))
    assert next(first).name == next(second).name
    with pytest.raises(sluice.InvalidError, match="budget"):
        names(archive.url, dir=deep, budget="2MB")
    with pytest.raises(sluice.ConflictError):
        names(archive.url, dir=deep, name="first")
    first.close()
    assert [task.name for task in second] == expected[1:]
    await_true("sluice has gone", lambda: not running())


def test_loops_that_come_and_go_at_once(archive: Archive, python: Python) -> None:
    archive.fill(2)
    script = "import sys, sluice; print(sum(1 for _ in range(6) for _ in sluice.files(sys.argv[1])))"
    processes = [python("-c", script, archive.url) for _ in range(3)]
    assert [process.stdout.read() for process in processes] == ["12\n"] * 3


@pytest.mark.parametrize("seed", range(3))
def test_shares_are_equal_disjoint_and_repeatable(archive: Archive, seed: int) -> None:
    draw = random.Random(seed)
    world = draw.randint(2, 4)
    everything = archive.fill(draw.randint(12, 20))
    drop_last = seed == 0

    def share(rank: int) -> list[list[str]]:
        tasks = list(sluice.files(archive.url, shuffle=seed, epochs=2, rank=rank, world=world, drop_last=drop_last))
        return [[task.name for task in tasks if task.epoch == epoch] for epoch in range(2)]

    shares = [share(rank) for rank in range(world)]
    length = len(everything) // world if drop_last else -(-len(everything) // world)
    for epoch in range(2):
        assert {len(epochs[epoch]) for epochs in shares} == {length}
        dealt = Counter(name for epochs in shares for name in epochs[epoch])
        assert len(dealt) == min(len(everything), length * world)
    assert set(shares[0][0]) != set(shares[0][1])
    assert share(0) == shares[0]


def test_a_file_that_cannot_be_fetched(archive: Archive) -> None:
    Path("list").write_text("".join(f"{archive.url}{name}\n" for name in archive.fill(5)))
    (archive.folder / "02").unlink()
    for keep_going, expected in [(False, ["00", "01"]), (True, ["00", "01", "03", "04"])]:
        seen: list[str] = []
        with pytest.raises(sluice.Error, match=r"02.*404"):
            seen.extend(task.name for task in sluice.files(lists="list", keep_going=keep_going))
        assert seen == expected
    assert staged() == running() == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": "lots"}, '"lots" is not a size'),
        ({"bugdet": "1GB"}, 'no option "bugdet"'),
        ({"epochs": "two"}, "`epochs` has a value of the wrong type"),
        ({"sources": []}, "nothing to loop over"),
        ({"rank": 2, "world": 2}, "`rank`"),
    ],
)
def test_a_wrong_request(archive: Archive, options: dict[str, object], message: str) -> None:
    archive.fill(1)
    with pytest.raises(sluice.InvalidError, match=message):
        list(sluice.files(**{"sources": archive.url, **options}))
    assert running() == []


def test_a_missing_program_is_named(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("SLUICE_BINARY", "/no/such/sluice")
    with pytest.raises(sluice.Error, match="SLUICE_BINARY"):
        names("data")


def test_every_typed_option_is_known_to_sluice() -> None:
    for option in FilesOptions.__annotations__.keys() - {"dir"}:
        with pytest.raises(sluice.InvalidError) as refusal:
            names("data", **{option: [[]]})
        assert "no option" not in str(refusal.value)


def test_ctrl_c_while_a_server_is_silent(python: Python) -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = "import sys, sluice; list(sluice.files(sys.argv[1]))"
        process = python("-c", script, f"http://127.0.0.1:{server.getsockname()[1]}/file")
        with server.accept()[0]:
            process.send_signal(signal.SIGINT)
            assert process.wait() == -signal.SIGINT
    await_true("sluice has gone", lambda: not running())
