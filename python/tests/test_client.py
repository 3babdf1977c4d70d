from __future__ import annotations

import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from conftest import Archive, await_true

import sluice
from sluice._options import DatasetOptions, JobOptions


@pytest.fixture
def admin(binary: str) -> Iterator[sluice.Client]:
    """Starts a daemon, and returns a client that finds it by its directory."""
    template = '{command: [cat], stdout: "copies/{path}"}'
    authors = "authors: {networks: [127.0.0.1]}\n"
    Path("site.yaml").write_text(f"{authors}outputs: {os.getcwd()}/outputs\ntemplates:\n  copy: {template}\n")
    command = [binary, "serve", "--config", "site.yaml", "--dir", "site", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command) as daemon:
        client = sluice.Client(dir="site")

        def answers() -> bool:
            try:
                return bool(client.request("GET", "/site"))
            except sluice.Error:
                return False

        try:
            await_true("the daemon answers", answers)
            yield client
        finally:
            daemon.terminate()


def test_a_job_from_submission_to_removal(admin: sluice.Client, archive: Archive) -> None:
    archive.fill(3)
    admin.add_dataset("d", archive.url, exclude="02")
    admin.append("d", [{"url": archive.url + "02", "path": "extra"}])
    job = admin.submit("j", "d", shell="cat {}; [ {path} != extra -o -e mended ]", workdir=os.getcwd(), paused=True)
    assert job["state"] == "paused"
    events = admin.events("j")
    assert next(events)["kind"] == "gap"
    admin.resume("j")
    assert next(events)["state"] == "running"
    events.close()

    with pytest.raises(sluice.Error, match="ended as failed"):
        admin.wait("j")
    (failed,) = admin.tasks("j", "failed")
    assert admin.log("j", failed["number"]).strip() == "02"
    Path("mended").touch()
    admin.retry("j")
    assert admin.wait("j")["tasks"]["done"] == 3

    assert [job["name"] for job in admin.jobs()] == ["j"]
    admin.remove("j")
    admin.remove_dataset("d")
    assert list(admin.datasets()) == []


def test_outputs(admin: sluice.Client, archive: Archive) -> None:
    archive.fill(3)
    admin.add_dataset("d", archive.url)
    admin.submit("j", "d", template="copy")
    admin.wait("j")
    admin.delete_outputs("j", "copies/00")
    assert [output["path"] for output in admin.outputs("j")] == ["copies/01", "copies/02"]
    assert admin.get("j")["files"] == 2
    assert Path("j/copies/02").read_text().strip() == "02"
    assert admin.get("j", Path("j"), delete=True)["fetched"] == 0
    assert list(admin.outputs("j")) == []


def test_a_worker(admin: sluice.Client) -> None:
    Path("data").mkdir()
    expected = {os.fsdecode(b"caf\xe9 100%"), *map(str, range(120))}
    for name in expected:
        Path("data", name).write_bytes(os.fsencode(name))
    admin.add_dataset("d", Path("data").absolute())
    admin.submit("j", "d", lease=True)
    token = admin.request("POST", "/tokens", {"role": "worker", "job": "j"})["secret"]
    worker = sluice.Client(Path("site/sluice.url").read_text().strip(), token)
    with pytest.raises(sluice.DeniedError):
        worker.cancel("j")

    for _ in worker.files("j"):
        break  # This gives the task back.
    seen = [task.name for task in worker.files("j") if task.path.read_bytes() == os.fsencode(task.name)]
    assert sorted(seen) == sorted(expected)
    assert len(list(admin.tasks("j", "done"))) == len(expected)


def test_work_renews_leases_and_reports_exceptions(admin: sluice.Client, archive: Archive) -> None:
    archive.fill(2)
    admin.add_dataset("d", archive.url)
    admin.submit("j", "d", lease=True)
    handled = []

    def handle(task: sluice.Task) -> None:
        handled.append(task.name)
        if task.name == "00":
            time.sleep(4)  # It outlasts the lease's term.
        else:
            raise ZeroDivisionError

    with pytest.raises(sluice.Error, match="ended as failed"):
        admin.work("j", handle, ttl=3)
    assert sorted(handled) == ["00", "01"]
    (failed,) = admin.tasks("j", "failed")
    assert "ZeroDivisionError" in admin.log("j", failed["number"])


def test_refusals_are_typed(admin: sluice.Client) -> None:
    with pytest.raises(sluice.NotFoundError):
        admin.job("../site")
    with pytest.raises(sluice.InvalidError):
        admin.add_dataset("two words")
    with pytest.raises(sluice.InvalidError, match="in the clear"):
        sluice.Client("http://daemon.invalid:7450", "token").job("j")


def test_the_typed_options_are_those_of_the_api(admin: sluice.Client) -> None:
    schemas = admin.request("GET", "/openapi.json")["components"]["schemas"]
    # The others are positional arguments, or are set by the daemon.
    for options, schema, others in [
        (JobOptions, "JobRequest", {"name", "datasets", "own_command"}),
        (DatasetOptions, "DatasetSpec", {"name", "sources"}),
    ]:
        assert {key.rstrip("_") for key in options.__annotations__} == schemas[schema]["properties"].keys() - others


def test_an_exception_that_holds_a_whole_file_fails_only_its_task(admin: sluice.Client, archive: Archive) -> None:
    (archive.folder / "binary").write_bytes(b"\xff" * 2_000_000)
    (archive.folder / "text").write_text("text")
    admin.add_dataset("d", archive.url)
    admin.submit("j", "d", lease=True)
    with pytest.raises(sluice.Error, match="ended as failed"):
        admin.work("j", lambda task: task.path.read_bytes().decode())
    assert admin.job("j")["tasks"]["done"] == 1
    (failed,) = admin.tasks("j", "failed")
    assert failed["cause"].startswith("UnicodeDecodeError: ")


def test_an_author_serves_themselves(admin: sluice.Client, archive: Archive) -> None:
    token = admin.request("POST", "/tokens", {"role": "author", "account": "ann"})["secret"]
    ann = sluice.Client(token=token, dir="site")
    archive.fill(2)
    Path("sheet.csv").write_text(f"sample,url\nliver,{archive.url}00\n")
    ann.add_dataset("d", lists=ann.send_list("sheet.csv"))
    await_true("the list is read", lambda: ann.dataset("d")["files"] == 1)
    Path("sheet.csv").write_text(f"sample,url\nliver,{archive.url}00\nkidney,{archive.url}01\n")
    ann.refresh("d", ann.send_list("sheet.csv"))
    await_true("the new list is read", lambda: ann.dataset("d")["files"] == 2)
    with pytest.raises(ValueError, match="no such file"):
        ann.send_list("missing.csv")

    ann.set_credential(archive.url, user="ann", password="hush")
    assert [credential["has"] for credential in ann.credentials()] == [["password", "user"]]
    ann.delete_credential(archive.url)
    assert not list(ann.credentials())
    assert ann.new_webhook_secret().startswith("whsec_")

    assert admin.suspend_account("ann")["suspended"]
    with pytest.raises(sluice.Error, match="suspended"):
        ann.dataset("d")
    admin.resume_account("ann")
    assert [(usage["account"], usage["files"]) for usage in ann.usage()] == [("ann", 2)]
