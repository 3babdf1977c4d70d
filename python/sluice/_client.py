"""The client of a daemon."""

from __future__ import annotations

import os
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Literal
from urllib.parse import quote, urlencode

from ._bridge import Bridge, Record, without_none
from ._errors import Error
from ._options import CredentialOptions, DatasetOptions, Duration, JobOptions, Location, Locations, to_request
from ._task import Task, parse_task

if TYPE_CHECKING:
    from typing_extensions import Unpack

_MAX_APPEND = 10_000
_MAX_PAGE = 1000
_MAX_CAUSE = 1000
_MAX_LOG = 16_000


class Client:
    """Submits work to a `sluice serve`, follows it, and leases its tasks. It is safe for threads.

    It finds the daemon as the command line does: by `server` or SLUICE_SERVER with `token` or
    SLUICE_TOKEN, or else from the site's `dir`. Replies are the API's, as dicts.
    """

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        *,
        ca_file: Location | None = None,
        dir: Location | None = None,
    ) -> None:
        flags = without_none({"server": server, "ca-file": ca_file, "dir": dir})
        self._flags = [f"--{name}={value}" for name, value in flags.items()]
        self._token = token

    def add_dataset(self, name: str, sources: Locations = (), **options: Unpack[DatasetOptions]) -> Record:
        """Registers a dataset. Its paths are read by the daemon, so they must be absolute."""
        return self.request("POST", "/datasets", to_request({"name": name, "sources": sources, **options}))

    def send_list(self, path: Location) -> str:
        """Sends a list or a sample sheet from this machine, and returns what to give as `lists` or `checksums`."""
        with self._open({"op": "list", "file": os.path.abspath(path)}) as bridge:
            name: str = bridge.receive()["result"]
            return name

    def refresh(self, dataset: str, lists: Locations = ()) -> Record:
        """Begins to list a dataset again. Any `lists` take the place of its own."""
        return self.request("POST", _path("datasets", dataset, "refresh"), to_request({"lists": lists}))

    def append(self, dataset: str, files: Iterable[str | Mapping[str, object]]) -> None:
        """Adds files to a dataset. Each is a URL, or a dict with its `url`, `path`, `size` or `digest`."""
        remaining = ({"url": file} if isinstance(file, str) else file for file in files)
        while page := list(islice(remaining, _MAX_APPEND)):
            self.request("POST", _path("datasets", dataset, "files"), {"files": page})

    def dataset(self, name: str) -> Record:
        return self.request("GET", _path("datasets", name))

    def datasets(self) -> Iterator[Record]:
        return self._pages("/datasets")

    def remove_dataset(self, name: str) -> None:
        self.request("DELETE", _path("datasets", name))

    def submit(self, name: str, datasets: str | Iterable[str], **options: Unpack[JobOptions]) -> Record:
        """Starts a job. Its work is one of `command`, `shell`, `template`, `pipeline` and `lease=True`."""
        return self.request("POST", "/jobs", to_request({"name": name, "datasets": datasets, **options}))

    def job(self, name: str) -> Record:
        return self.request("GET", _path("jobs", name))

    def jobs(self) -> Iterator[Record]:
        return self._pages("/jobs")

    def pause(self, job: str) -> Record:
        return self.request("POST", _path("jobs", job, "pause"))

    def resume(self, job: str) -> Record:
        return self.request("POST", _path("jobs", job, "resume"))

    def cancel(self, job: str) -> Record:
        return self.request("POST", _path("jobs", job, "cancel"))

    def retry(self, job: str) -> Record:
        return self.request("POST", _path("jobs", job, "retry"))

    def remove(self, job: str) -> None:
        self.request("DELETE", _path("jobs", job))

    def tasks(self, job: str, state: Literal["pending", "done", "failed"] | None = None) -> Iterator[Record]:
        return self._pages(_path("jobs", job, "tasks"), state=state)

    def log(self, job: str, task: int) -> str:
        """Returns the end of a task's output."""
        output: str = self.request("GET", _path("jobs", job, "tasks", str(task), "log"))["output"]
        return output

    def outputs(self, job: str) -> Iterator[Record]:
        """Yields the files that a job has written on the daemon's machine."""
        return self._pages(_path("jobs", job, "outputs"))

    def get(self, job: str, dest: Location | None = None, *, delete: bool = False) -> Record:
        """Downloads a job's outputs to `dest`, or to a folder with the job's name, as `sluice get` does.

        A second call fetches only what is missing. With `delete`, each file is deleted from the daemon once it is here.
        """
        request = {"op": "get", "job": job, "dest": os.path.abspath(dest or job), "delete": delete}
        with self._open(request) as bridge:
            totals: Record = bridge.receive()["result"]
            return totals

    def delete_outputs(self, job: str, path: str = "") -> None:
        """Deletes one file or folder of a job's outputs, or all of them. Their tasks stay done."""
        self.request("DELETE", _path("jobs", job, "outputs", *([path] if path else [])))

    def wait(self, job: str) -> Record:
        """Returns the job once it is done, waiting out any restarts. It raises if the job ends otherwise."""
        with self._open({"op": "wait", "job": job}) as bridge:
            return _check_done(bridge.receive()["result"])

    def events(self, job: str = "") -> Generator[Record, None, None]:
        """Yields the changes of state of one job, or of the whole site, as they happen."""
        with self._open({"op": "events", "job": job}) as bridge:
            while "event" in (message := bridge.receive()):
                yield message["event"]

    def files(self, job: str, *, ttl: Duration | None = None) -> Generator[Task, None, None]:
        """Yields the tasks of a job that has `lease=True`, as `sluice.files` does.

        Asking for the next task marks the last one done. Leaving the loop gives it back, for
        another worker. It raises at the end unless the job is done.
        """
        with self._lease(job, ttl) as bridge:
            while "task" in (message := bridge.receive()):
                yield parse_task(message["task"])
                bridge.send({"result": "succeeded"})
            _check_done(message["result"])

    def work(self, job: str, handle: Callable[[Task], object], *, ttl: Duration | None = None) -> Record:
        """Calls `handle` for task after task. An exception fails only that task, with its traceback as the log.

        It returns the job once it is done, and raises if the job ends otherwise.
        """
        with self._lease(job, ttl) as bridge:
            while "task" in (message := bridge.receive()):
                try:
                    handle(parse_task(message["task"]))
                except Exception as error:
                    # An exception may hold a whole file, and the daemon would refuse so large a report.
                    cause = f"{type(error).__name__}: {error}"[:_MAX_CAUSE]
                    bridge.send({"result": "failed", "cause": cause, "log": traceback.format_exc()[-_MAX_LOG:]})
                else:
                    bridge.send({"result": "succeeded"})
            return _check_done(message["result"])

    def set_credential(self, origin: str, **options: Unpack[CredentialOptions]) -> Record:
        """Stores the account's login for one server, in place of any other. It is never shown again."""
        return self.request("PUT", "/credentials", to_request({"origin": origin, **options}))

    def credentials(self) -> Iterator[Record]:
        return self._pages("/credentials")

    def delete_credential(self, origin: str) -> None:
        self.request("DELETE", "/credentials?" + urlencode({"origin": origin}))

    def new_webhook_secret(self) -> str:
        """Replaces the secret that signs the account's webhooks, and returns the new one."""
        secret: str = self.request("POST", "/webhook-secret")["secret"]
        return secret

    def usage(self) -> Iterator[Record]:
        """Yields what each account has used, and its limits. An author sees only their own."""
        return self._pages("/usage")

    def suspend_account(self, account: str) -> Record:
        return self.request("POST", _path("accounts", account, "suspend"))

    def resume_account(self, account: str) -> Record:
        return self.request("POST", _path("accounts", account, "resume"))

    def request(self, method: str, path: str, body: Mapping[str, object] | None = None) -> Record:
        """Makes any request of the API, such as `request("GET", "/site")`."""
        with self._open(without_none({"op": "call", "method": method, "path": path, "body": body})) as bridge:
            reply: Record = bridge.receive()["result"] or {}
            return reply

    def _pages(self, path: str, **query: object) -> Iterator[Record]:
        query = without_none(query)
        while True:
            page = self.request("GET", f"{path}?{urlencode(query)}")
            yield from page["items"]
            if "next" not in page:
                return
            query.update(after=page["next"], limit=_MAX_PAGE)

    def _lease(self, job: str, ttl: Duration | None) -> Bridge:
        return self._open({"op": "work", "job": job, "lease": without_none({"ttl": ttl})})

    def _open(self, request: Mapping[str, object]) -> Bridge:
        # The token goes in the environment, because other users can read a process's arguments.
        env = None if self._token is None else {**os.environ, "SLUICE_TOKEN": self._token}
        return Bridge(["daemon", *self._flags], request, env)


def _path(*parts: str) -> str:
    return "".join("/" + quote(part, safe="") for part in parts)


def _check_done(job: Record) -> Record:
    if job["state"] != "done":
        reason = f": {job['reason']}" if job.get("reason") else ""
        raise Error(f"job {job['name']} ended as {job['state']}{reason}")
    return job
