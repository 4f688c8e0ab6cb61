#!/usr/bin/env python3
"""comments.py ROOT: each public function has a comment of its own, in the one form. The API sweep tries its claims."""

import re
import sys
from pathlib import Path

root = Path(sys.argv[1])
FORM = (
    r"(?: \*.*\n)+ \*\n(?: \* CUDA: (.+)\n)? \* Blocks: .+\n(?: \* Capture: .+\n \* Batch: .+\n)? \* Since: \d+\.\d+\n"
)
used = set(re.findall(r"\w+", "".join(path.read_text() for path in (root / "lib").rglob("*.[ch]"))))

faults, count = [], 0
for header in (root / "include/gpuc").glob("*.h"):
    for comment, function in re.findall(
        r"(?:/\*\n((?: \*.*\n)+) \*/\n|\n)GPUC_API .*?(gpuc_\w+)\(", header.read_text()
    ):
        count += 1
        lines = re.fullmatch(FORM, comment)
        if not lines:
            faults.append(f"{function} has no comment of the usual form")
            continue
        names = re.findall(r"\b(?:cu|nv|nccl)\w+", lines[1] or "")
        faults += [
            f"{function} names {it}, which the library never calls"
            for it in names
            if it.removeprefix("nvJitLink") not in used
        ]
assert count and not faults, "\n".join(faults)
