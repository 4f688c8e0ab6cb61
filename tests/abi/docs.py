#!/usr/bin/env python3
"""docs.py ROOT CC: the manual's C compiles, its links lead somewhere, and the names that it uses exist."""

import re
import subprocess
import sys
from pathlib import Path

root, compiler = Path(sys.argv[1]), sys.argv[2]
headers = "".join(path.read_text() for path in (root / "include/gpuc").glob("*.h"))
known = set(re.findall(r"\w+", re.sub(r"/\*.*?\*/", "", headers, flags=re.DOTALL)))
NOT_OF_THE_API = (
    r"gpuc_NOUN_\w+|gpuc_embed_kernels|GPUC_NVCC|gpuc_|gpuc_arg_|GPUC_(TRACE|CHECK_KEYS|TEST_SECONDS|SIM_\w+|H)"
)


def anchor_of(title: str) -> str:
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


faults, blocks = [], 0
pages = [*root.glob("*.md"), root / "examples/README.md", *(root / "docs").glob("*.md")]
for page in pages:
    text = page.read_text()
    codes = re.findall(r"^```c\n(.*?)^```", text, flags=re.DOTALL | re.MULTILINE)
    for code in ["".join(codes)] if page.name == "tutorial.md" else codes:
        command = [
            compiler,
            "-xc",
            "-std=c11",
            "-fsyntax-only",
            "-Wall",
            "-Wextra",
            "-Werror",
            f"-I{root}/include",
            "-",
        ]
        subprocess.run(command, input="#include <gpuc/gpuc.h>\n" + code, text=True, check=True)
        blocks += 1
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        titles = re.findall(r"^#+ (.*)", target.read_text(), flags=re.MULTILINE) if anchor and target.exists() else []
        if not target.exists() or (anchor and anchor not in [anchor_of(title) for title in titles]):
            faults.append(f"{page.name} links to {path}#{anchor}")
    # The changelog also names what is gone, in the first column of its upgrade steps.
    current = re.sub(r"(?m)^\| [a-z][^|]*", "", text) if page.name == "CHANGELOG.md" else text
    names = re.findall(r"\b(?:gpuc|GPUC)_\w*", current)
    faults += [f"{page.name} names {it}" for it in names if it not in known and not re.fullmatch(NOT_OF_THE_API, it)]

faults += [f"a header names {it}" for it in re.findall(r"\b(gpuc_\w+)\(\)", headers) if it not in known]
listed = (root / "examples/README.md").read_text()
examples = [*(root / "examples").glob("*.c"), *(root / "examples").glob("*.py")]
faults += [f"examples/README.md lacks {path.name}" for path in examples if f"({path.name})" not in listed]
assert blocks and not faults, "\n".join(faults)
