#!/usr/bin/env python3
"""A stage that splits lines into lower-case words, and saves how many it has seen.

Its "sampling" parameter is the share of lines that it looks at. It speaks the stage protocol by
hand, as a stage in any language can. With Sluice's Python package, top_words.py needs none of this.
"""

import json
import re
import sys


class Words:
    def __init__(self, settings: dict[str, str]) -> None:
        self.word = re.compile(rf"\w{{{int(settings.get('shortest', '1'))},}}")
        self.state = {"owed": 0.5, "words": 0}

    def process(self, lines: list[str], parameters: dict[str, float]) -> list[str]:
        """Returns the records to emit."""
        words = []
        for line in lines:
            self.state["owed"] += parameters["sampling"]
            if self.state["owed"] >= 1:
                self.state["owed"] -= 1
                words += self.word.findall(line.lower())
        self.state["words"] += len(words)
        send("show", lines=[f"{self.state['words']} words"])
        return words


def send(op: str, payload: bytes = b"", **fields: object) -> None:
    header = json.dumps({"op": op, "size": len(payload), **fields})
    sys.stdout.buffer.write(header.encode() + b"\n" + payload)
    sys.stdout.buffer.flush()


def serve() -> None:
    """Answers each request: a line of JSON, then as many bytes as its size says."""
    for header in sys.stdin.buffer:
        request = json.loads(header)
        payload = sys.stdin.buffer.read(request["size"])
        if request["op"] == "start":
            stage = Words(request["settings"])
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
        else:  # At "finish", nothing is held back.
            send("done")


if __name__ == "__main__":
    serve()
