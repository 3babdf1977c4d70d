from __future__ import annotations

import random
import subprocess
import zipfile
from pathlib import Path

import pytest
import stages
from conftest import ROOT, Archive, Python

import sluice
from sluice import gates
from sluice.gates._framing import join_binary, join_lines, split_binary, split_lines


def test_a_pipeline_keeps_its_state_between_runs(archive: Archive, capsys: pytest.CaptureFixture[str]) -> None:
    (archive.folder / "a").write_bytes(b"a weir a gate\ngate caf\xe9\n")
    pipeline = (stages.words.using(shortest=2), stages.count)
    assert gates.run(archive.url, *pipeline, budget="1MB") == ["gate 2", "weir 1", "caf\udce9 1"]
    assert "count: it read from words" in capsys.readouterr().err
    (archive.folder / "b").write_text("weir weir\n")
    archive.fetched.clear()
    assert gates.run(archive.url, *pipeline)[:2] == ["weir 3", "gate 2"]
    assert "a" not in archive.fetched


def test_options_are_spelled_as_for_a_loop(archive: Archive) -> None:
    (archive.folder / "a").write_bytes(b"ab")
    Path("list").write_text("a")
    assert gates.run([], stages.to_hex, records=2, lists="list", base=archive.url, headers="X-Trial: 1") == [
        b"ab".hex()
    ]


@pytest.mark.parametrize("seed", range(5))
def test_any_records_survive_framing(seed: int) -> None:
    chance = random.Random(seed)
    records = [chance.randbytes(chance.choice([0, 1, 127, 128, 16_383, 16_384])) for _ in range(30)]
    assert split_binary(join_binary(records)) == records
    lines = [record.replace(b"\n", b"") for record in records]
    assert join_lines(split_lines(join_lines(lines))) == b"".join(line + b"\n" for line in lines)


def test_binary_records() -> None:
    records = [bytes([n]) * 200 for n in b"\n\xff"]
    Path("in").write_bytes(b"".join(records))
    assert gates.run("in", stages.to_hex, records=200) == [record.hex() for record in records]


def test_a_stage_opens_the_whole_members_of_an_archive() -> None:
    with zipfile.ZipFile("a.zip", "w") as packed:
        packed.writestr("x.nc", b"\n\0" * 50)
        packed.writestr("y.nc", b"")
    assert sorted(gates.run("a.zip", stages.sizes, records="files", unpack=True)) == ["x.nc 100", "y.nc 0"]


def test_a_description_can_name_functions(binary: str) -> None:
    Path("app.xml").write_text(f"""<application>
        <stage name="numbers"><python src="{stages.__file__}" function="numbers"/></stage>
        <stage name="count"><python src="{stages.__file__}" function="count"/><input from="numbers" output="odd"/>
        </stage></application>""")
    result = subprocess.run([binary, "launch", "app.xml"], stdout=subprocess.PIPE, text=True, check=True).stdout
    assert sorted(result.splitlines()) == ["0", "1 1", "2", "3 1"]


def test_a_script_ships_its_folder(python: Python) -> None:
    Path("code/helpers").mkdir(parents=True)
    Path("code/helpers/text.py").write_text("change = str.upper\n")
    Path("code/main.py").write_text("""
import sys
from helpers.text import change
from sluice import Error, gates

@gates.stage(stateless=True, suffix="${not} <a> setting")
def shout(lines, context):
    return [change(line) + context.settings["suffix"] for line in lines]

if __name__ == "__main__":
    try:
        print(gates.run("in", shout, folder=sys.argv[1] or None))
    except Error as error:
        print(error)
""")
    Path("in").write_text("Gate\n")
    assert "ship its `folder`" in python("-B", "code/main.py", "").stdout.read()
    assert python("-B", "code/main.py", "code").stdout.read() == "['GATE${not} <a> setting']\n"
    Path("code/helpers/text.py").write_text("change = str.lower\n")
    assert python("-B", "code/main.py", "code").stdout.read() == "['gate${not} <a> setting']\n"


def test_the_example(python: Python) -> None:
    Path("in").write_text("The cat, the Café.\nA cat and the end\n")
    result = python(str(ROOT / "configs/gates/top_words.py"), "in").stdout.read()
    assert result.splitlines()[:2] == ["the 3", "cat 2"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("raise", "KeyError: 'raise'"),
        ("newline", "holds a newline"),
        ("string", "a single one"),
        ("number", "not int"),
        ("state", "would not be saved"),
    ],
)
def test_a_mistake_in_a_stage(mistake: str, message: str) -> None:
    Path("in").write_text("line\n")
    with pytest.raises(sluice.Error, match=f"(?s)stage mistaken failed.*{message}"):
        gates.run("in", stages.mistaken.using(mistake=mistake))
