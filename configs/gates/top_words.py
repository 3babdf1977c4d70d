"""The most frequent words in a set of text files: `python top_words.py SOURCE [DEADLINE]`.

Given a deadline such as 10m, it reads as large a share of the lines as there is time for.
"""

import random
import re
import sys
from collections.abc import Iterator

from sluice import gates


@gates.stage(stateless=True, copies=2, sampling=gates.Parameter(0.001, 1))
def words(lines: list[str], context: gates.Context[None]) -> Iterator[str]:
    for line in lines:
        if random.random() < context.parameters["sampling"]:
            yield from re.findall(r"\w+", line.lower())


if __name__ == "__main__":
    count = gates.builtin("count", copies=2, summary=gates.Parameter(1000, 250_000, relieves="downstream"))
    merge = gates.builtin("merge", top=10)
    deadline = sys.argv[2] if len(sys.argv) > 2 else None
    for result in gates.run(sys.argv[1], words, count, merge, deadline=deadline):
        print(result)
