#!/usr/bin/env python3
"""A stage that splits lines into lower-case words, and saves how many it has seen.

Its "sampling" parameter is the share of lines that it looks at. To write a stage
of your own, keep serve() and replace the class.
"""
import json
import re
import sys


class Words:
    def __init__(self, settings):
        self.word = re.compile(r"\w{%d,}" % int(settings.get("shortest", "1")))
        self.state = {"owed": 0.5, "words": 0}

    def process(self, lines, parameters):
        """Returns the records to emit."""
        words = []
        for line in lines:
            self.state["owed"] += parameters["sampling"]
            if self.state["owed"] >= 1:
                self.state["owed"] -= 1
                words += self.word.findall(line.lower())
        self.state["words"] += len(words)
        send("show", lines=["%d words" % self.state["words"]])
        return words


def send(op, payload=b"", **fields):
    header = json.dumps({"op": op, "size": len(payload), **fields})
    sys.stdout.buffer.write(header.encode() + b"\n" + payload)
    sys.stdout.buffer.flush()


def serve(make_stage):
    """Answers each request: a line of JSON, then as many bytes as its size says."""
    for header in sys.stdin.buffer:
        request = json.loads(header)
        payload = sys.stdin.buffer.read(request.get("size", 0))
        if request["op"] == "start":
            stage = make_stage(request["settings"])
            send("done", saves=True)
        elif request["op"] == "process":
            lines = payload.decode(errors="replace").split("\n")[:-1]
            records = stage.process(lines, request["parameters"])
            send("emit", "".join(record + "\n" for record in records).encode())
            send("done")
        elif request["op"] == "save":
            send("done", json.dumps(stage.state).encode())
        elif request["op"] == "restore":
            stage.state = json.loads(payload)
            send("done")
        else:  # "finish": nothing is held back
            send("done")


if __name__ == "__main__":
    serve(Words)
