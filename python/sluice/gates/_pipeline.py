"""Linear pipelines, described and run from Python."""

from __future__ import annotations

import hashlib
import inspect
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Union
from xml.etree import ElementTree

from .._binary import find_binary
from .._errors import Error, InvalidError
from .._options import Location, Locations, Size, to_request
from ._framing import split_lines
from ._stage import Builtin, Stage

# The stages of one pipeline may have any types of record and state.
AnyStage = Union[Stage[Any, Any], Builtin]
FlagValue = Union[Location, float, Sequence[Location], Mapping[str, str], None]

_IRREGULAR_FLAGS = {"lists": "list", "columns": "column", "headers": "header", "submit_args": "submit-arg"}
_EXIT_WRONG_REQUEST = 2


def describe(
    *stages: AnyStage,
    deadline: str | None = None,
    records: Size | None = None,
    folder: Location | None = None,
    node: str | None = None,
) -> str:
    """Returns the XML description of a pipeline in which each stage reads the one before.

    Args:
        deadline: the time in which to finish, such as "2h". Parameters move only to meet it.
        records: the size of the dataset's records if they are not lines, or "files" for the path of each file.
        folder: a folder to ship with each function's file, so that its imports work.
        node: the name of the nodes to run on. By default the stages run beside the launcher.
    """
    application = ElementTree.Element("application", name="pipeline")
    if node is not None:
        _add(application, "node", name=node)
    names = ["dataset"]
    _add(application, "dataset", name=names[0], deadline=deadline, records=records)
    for stage in stages:
        name = stage.name if stage.name not in names else f"{stage.name}-{len(names)}"
        builtin = stage.name if isinstance(stage, Builtin) else None
        element = _add(application, "stage", name=name, builtin=builtin, copies=stage.copies, node=node)
        if isinstance(stage, Stage):
            shipped = None if folder is None else os.path.abspath(folder)
            source = _source_file(stage)
            _add(element, "python", src=source, function=stage.name, folder=shipped, command=sys.executable)
        _add(element, "input", **{"from": names[-1]})
        for key, text in stage.settings.items():
            _add(element, "set", name=key, value=text)
        for key, parameter in stage.parameters.items():
            _add(element, "parameter", name=key, **asdict(parameter))
        names.append(name)
    ElementTree.indent(application)
    return ElementTree.tostring(application, encoding="unicode") + "\n"


def run(
    sources: Locations,
    *stages: AnyStage,
    deadline: str | None = None,
    records: Size | None = None,
    folder: Location | None = None,
    dir: Location = ".sluice",
    **flags: FlagValue,
) -> list[str]:
    """Streams the lines of a dataset through stages, and returns what the last one yields.

    The same call resumes after a crash. `describe` explains the named options. The others are the
    flags of `sluice run`, such as budget="10GB" or on="slurm".
    """
    if "SLUICE_STAGE" in os.environ:
        raise Error('each stage imports its file, so call gates.run under `if __name__ == "__main__":`')
    node = "worker" if flags.get("on") else None
    description = describe(*stages, deadline=deadline, records=records, folder=folder, node=node).encode()
    # A run is known by the path of its description, so the same pipeline must get the same path.
    path = Path(dir, "sluice.pipelines", hashlib.sha256(description).hexdigest()[:12] + ".xml")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(description)
    request = to_request({"sources": sources, "pipeline": path, "dir": dir, **flags})
    return _run_sluice(["run", *_arguments(request)])


def _add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    # A description would take "${" for the start of a setting.
    texts = {name: str(value).replace("${", "$${") for name, value in attributes.items() if value is not None}
    return ElementTree.SubElement(parent, tag, texts)


def _source_file(stage: Stage[Any, Any]) -> str:
    path = inspect.getfile(inspect.unwrap(stage.process))
    if not os.path.isfile(path):
        raise InvalidError(f"stage {stage.name} runs in a process of its own: define it in a .py file, and import it")
    return os.path.abspath(path)


def _arguments(request: Mapping[str, object]) -> Iterator[str]:
    for key, value in request.items():
        if isinstance(value, Mapping):
            values = [f"{name}={item}" for name, item in value.items()]
        elif isinstance(value, (list, tuple)):
            values = [str(item) for item in value]
        else:
            values = [str(value)]
        for text in values:
            if key != "sources":
                yield f"--{_IRREGULAR_FLAGS.get(key, key.replace('_', '-'))}={text}"
            else:
                yield f"./{text}" if text.startswith("-") else text


def _run_sluice(arguments: Sequence[str]) -> list[str]:
    """Passes standard error on as it comes, so that a notebook shows it too."""
    last_message = ""
    with tempfile.TemporaryFile() as result:
        command = [find_binary(), *arguments]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=result, stderr=subprocess.PIPE) as process:
            try:
                for raw in process.stderr or ():
                    line = raw.decode(errors="replace")
                    sys.stderr.write(line)
                    last_message = line if line.startswith("sluice: ") else last_message[-100_000:] + line
            except BaseException:
                process.terminate()
                process.communicate()
                raise
        if process.returncode != 0:
            kind = InvalidError if process.returncode == _EXIT_WRONG_REQUEST else Error
            raise kind(last_message.removeprefix("sluice: ").rstrip())
        result.seek(0)
        return split_lines(result.read())
