#!/usr/bin/env python3
"""Writes what the simulated driver needs from the CUDA headers.

    symbols.py INCLUDE_FOLDER symbols.h symbols.c

The header names the exported symbol of each version of each call. The source has a table of them, a weak definition of
each that fails and names itself, and the names of the errors.
"""

import re
import sys
from collections import defaultdict
from pathlib import Path


def read_calls(folder: Path) -> list[tuple[str, int, str]]:
    """Each call's name, version and symbol. The newest version has the highest _vN, and so on down."""
    headers = [folder / f"cuda{part}{kind}.h" for part in ("", "GL", "EGL", "Profiler") for kind in ("", "Typedefs")]
    text = "".join(path.read_text(errors="replace") for path in headers if path.exists())
    versions: dict[str, set[int]] = defaultdict(set)
    # In CUDA 12, a few typedefs get their version from a macro.
    for name, version in re.findall(r"(?:\*\s*|#define PFN_\w+ +)PFN_(cu[A-Za-z0-9]+)_v(\d+)\b", text):
        versions[name].add(int(version))
    highest: dict[str, int] = defaultdict(int)
    for name, number in re.findall(r"CUDAAPI\s+(cu[A-Za-z0-9]+)(?:_v(\d))?\s*\(", text) + re.findall(
        r"#\s*define\s+cu\w+\s+(?:__CUDA_API_\w+\()?(cu[A-Za-z0-9]+)_v(\d)\b", text
    ):
        highest[name] = max(highest[name], int(number or 1))
    calls = []
    for name, known in sorted(versions.items()):
        newest = max(highest[name], len(known))
        for age, version in enumerate(sorted(known, reverse=True)):
            calls.append((name, version, name if newest - age == 1 else f"{name}_v{newest - age}"))
    return calls


def main() -> None:
    folder, header, source = map(Path, sys.argv[1:])
    calls = read_calls(folder)
    header.write_text("".join(f'#define SYMBOL_{name}_{version} "{symbol}"\n' for name, version, symbol in calls))
    cuda = (folder / "cuda.h").read_text(errors="replace")
    errors = re.findall(r"^\s*(CUDA_SUCCESS|CUDA_ERROR_\w+)\s*=\s*(\d+)", cuda, re.MULTILINE)
    source.write_text(
        '#include "driver/calls.h"\n'
        + "".join(f"UNMODELLED({symbol})\n" for _, _, symbol in calls)
        + "const struct call_version sim_calls[] = {\n"
        + "".join(f'{{"{name}", {version}, {symbol}}},\n' for name, version, symbol in calls)
        + "{0}};\nconst struct error_name sim_errors[] = {\n"
        + "".join(f'{{{number}, "{name}"}},\n' for name, number in errors)
        + "{0}};\n"
    )


if __name__ == "__main__":
    main()
