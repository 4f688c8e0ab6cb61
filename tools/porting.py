#!/usr/bin/env python3
"""Writes the last table of docs/porting.md from the `CUDA:` lines of the public headers. With --check, only compares."""

import re
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEAD = "| CUDA | libgpuc |\n|---|---|\n"


def table() -> str:
    ours: defaultdict[str, list[str]] = defaultdict(list)
    for header in sorted((ROOT / "include/gpuc").glob("*.h")):
        for line, function in re.findall(r" \* CUDA: (.*)\n(?: \*.*\n)+GPUC_API .*?(gpuc_\w+)\(", header.read_text()):
            for name in re.findall(r"\b(?:cu|nv|nccl)\w+", line):
                ours[name].append(f"`{function}`")
    return HEAD + "".join(f"| `{name}` | {', '.join(ours[name])} |\n" for name in sorted(ours, key=str.lower))


def main() -> None:
    page = ROOT / "docs/porting.md"
    old = page.read_text()
    new = old[: old.index(HEAD)] + table()
    if sys.argv[1:] != ["--check"]:
        page.write_text(new)
    elif new != old:
        sys.exit("docs/porting.md is out of date: run tools/porting.py")


if __name__ == "__main__":
    main()
