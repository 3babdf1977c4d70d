"""The tests run the real program against a real HTTP server on loopback."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

ROOT = Path(__file__).absolute().parents[2]


@pytest.fixture(scope="session", autouse=True)
def binary(tmp_path_factory: pytest.TempPathFactory) -> str:
    """Builds the program, unless SLUICE_BINARY names one, and lets child processes import the package."""
    if "SLUICE_BINARY" not in os.environ:
        built = tmp_path_factory.mktemp("bin") / "sluice"
        subprocess.run(["go", "build", "-o", built, "./cmd/sluice"], cwd=ROOT, check=True)
        os.environ["SLUICE_BINARY"] = str(built)
    os.environ.update(PYTHONPATH=str(ROOT / "python"), no_proxy="*", NO_PROXY="*")
    return os.environ["SLUICE_BINARY"]


@pytest.fixture(scope="session", autouse=True)
def heed_interrupts() -> None:
    """A script starts its background commands with SIGINT ignored, and the tests' children would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def workdir(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True)
def _fail_if_hung() -> Iterator[None]:
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test has hung"))
    signal.alarm(600)
    yield
    signal.alarm(0)


class Archive:
    """A folder that is served over HTTP."""

    def __init__(self, folder: Path, url: str, fetched: list[str]) -> None:
        self.folder = folder
        self.url = url
        self.fetched = fetched

    def fill(self, count: int, size: int = 2) -> list[str]:
        """Writes files that hold their own names, over and over, and returns the names."""
        names = [f"{n:02}" for n in range(count)]
        for name in names:
            (self.folder / name).write_text(name * (size // 2))
        return names


@pytest.fixture
def archive(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Archive]:
    folder = tmp_path_factory.mktemp("archive")
    fetched: list[str] = []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self) -> None:
            fetched.append(self.path.lstrip("/"))
            super().do_GET()

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield Archive(folder, f"http://127.0.0.1:{server.server_port}/", fetched)
        server.shutdown()


Python = Callable[..., "subprocess.Popen[str]"]


@pytest.fixture
def python() -> Iterator[Python]:
    """Starts Python with pipes, in a process group of its own, and kills it after the test."""
    started: list[subprocess.Popen[str]] = []

    def start(*arguments: str, **env: str) -> subprocess.Popen[str]:
        process = subprocess.Popen(
            [sys.executable, "-u", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, **env},
            start_new_session=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()


def await_true(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)


def staged() -> list[Path]:
    """Returns every file in the site's directory but its bookkeeping."""
    found = []
    for folder, _, names in os.walk(".sluice"):
        found += [Path(folder, name) for name in names]
    return [path for path in found if not path.parts[1].startswith("sluice.")]


def running() -> list[int]:
    """Returns the sluice processes that serve loops in this test's directory."""
    listed = subprocess.run(["ps", "-ww", "-eo", "pid,args"], capture_output=True, text=True, check=True).stdout
    return [int(line.split()[0]) for line in listed.splitlines() if f"bridge loop --dir={os.getcwd()}/" in line]
