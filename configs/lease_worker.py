#!/usr/bin/env python3
"""Lease a job's tasks from a Sluice daemon, with only the standard library.

    export SLUICE_SERVER=http://127.0.0.1:7450 SLUICE_TOKEN=sluice_...
    python3 lease_worker.py JOB

As it stands it prints the SHA-256 of each file. Put your own work in main(),
or import work() and hand it a function.
"""

import hashlib
import http.client
import json
import os
import ssl
import sys
import threading
import time
import traceback
import urllib.parse

PATIENCE = 600  # seconds for which the daemon may be away


class Refused(Exception):
    def __init__(self, problem):
        super().__init__(problem["detail"])
        self.lease_lost = problem["status"] == 410


class Job:
    """One kept-alive connection to a job's leases. Use it from one thread."""

    def __init__(self, name):
        server = urllib.parse.urlsplit(os.environ.get("SLUICE_SERVER", "http://127.0.0.1:7450"))
        if server.scheme == "https":
            trust = ssl.create_default_context(cafile=os.environ.get("SLUICE_CA_FILE"))
            self.connection = http.client.HTTPSConnection(server.netloc, timeout=60, context=trust)
        elif server.hostname in ("127.0.0.1", "::1", "localhost"):
            self.connection = http.client.HTTPConnection(server.netloc, timeout=60)
        else:
            raise ValueError("SLUICE_SERVER must start with https://, or the token would travel in the clear")
        self.path = f"/api/v1/jobs/{urllib.parse.quote(name, safe='')}/leases"
        self.headers = {"Authorization": "Bearer " + os.environ["SLUICE_TOKEN"].strip(),
                        "Content-Type": "application/json"}

    def post(self, path, body=None):
        """Returns the reply, and waits out a restart of the daemon."""
        give_up = time.monotonic() + PATIENCE
        while True:
            try:
                self.connection.request("POST", self.path + path, body and json.dumps(body).encode(), self.headers)
                reply = self.connection.getresponse()
                content = reply.read()
                if reply.status >= 502:
                    raise ConnectionError(reply.reason)
                break
            except (OSError, http.client.HTTPException) as error:
                self.connection.close()
                if isinstance(error, ssl.SSLCertVerificationError) or time.monotonic() > give_up:
                    raise
                print(f"waiting for the daemon: {error}", file=sys.stderr)
                time.sleep(1)
        if reply.status >= 400:
            raise Refused(json.loads(content))
        return json.loads(content or "null")


def renew(name, lease, done):
    job = Job(name)
    try:
        while not done.wait(lease["ttl_seconds"] / 3):
            job.post(f"/{lease['id']}/renew")
    except Refused:
        pass  # the report will say why
    finally:
        job.connection.close()


def unescape(lease):
    """Restores the names of a lease in which one is not UTF-8."""
    def exact(name):
        return os.fsdecode(urllib.parse.unquote_to_bytes(name))

    lease["paths"] = [exact(path) for path in lease["paths"]]
    named = [(lease, "scratch"), (lease["task"], "key")] + [(file, "path") for file in lease["task"]["files"]]
    for holder, key in named + [(lease["with"], name) for name in lease.get("with", {})]:
        if key in holder:
            holder[key] = exact(holder[key])


def work(name, handle, ttl="1m"):
    """Calls handle(lease) for task after task, and returns the state in which the job ended.

    The files in lease["paths"] stay on disk until handle returns. An exception fails the task.
    """
    job = Job(name)
    while (reply := job.post("", {"wait": "30s", "ttl": ttl}))["answer"] != "finished":
        if reply["answer"] == "wait":
            continue
        lease, done = reply["lease"], threading.Event()
        if lease.get("escaped"):
            unescape(lease)
        threading.Thread(target=renew, args=(name, lease, done), daemon=True).start()
        report = {"result": "returned"}  # stands if the worker is interrupted
        try:
            handle(lease)
            report = {"result": "succeeded"}
        except Exception as error:
            report = {"result": "failed", "cause": repr(error)[:1000], "log": traceback.format_exc()[-16000:]}
        finally:
            done.set()
            try:
                job.post(f"/{lease['id']}/report", report)
            except Refused as refusal:
                if not refusal.lease_lost:
                    raise
                print(refusal, file=sys.stderr)
    return reply["state"]


def main():
    def checksum(lease):
        for path, file in zip(lease["paths"], lease["task"]["files"]):
            digest = hashlib.sha256()
            with open(path, "rb") as data:
                while block := data.read(1 << 20):
                    digest.update(block)
            print(f"{digest.hexdigest()}  {file['path']}", flush=True)

    if len(sys.argv) != 2 or "SLUICE_TOKEN" not in os.environ:
        sys.exit(__doc__)
    sys.stdout.reconfigure(errors="surrogateescape")  # prints any name as it is
    try:
        state = work(sys.argv[1], checksum)
    except Refused as refusal:
        sys.exit(str(refusal))
    if state != "done":
        sys.exit(f"the job ended as {state}")


if __name__ == "__main__":
    main()
