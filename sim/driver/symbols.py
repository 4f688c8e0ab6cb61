#!/usr/bin/env python3
"""Writes what the simulated driver needs from the CUDA headers.

    symbols.py INCLUDE_FOLDER symbols.h symbols.c

The header names the exported symbol of each version of each call. The source has a table of them, a weak definition of
each, and the names of the errors. A weak definition fails and names itself, with two exceptions:

- an entry point for a default stream per thread calls the plain one;
- an old version calls the next one, if that takes the same parameters.
"""

import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple


class Call(NamedTuple):
    name: str
    version: int
    symbol: str
    is_per_thread: bool = False


def read_headers(folder: Path, parts: list[str]) -> str:
    headers = [folder / f"cuda{part}{kind}.h" for part in parts for kind in ("", "Typedefs")]
    return "".join(path.read_text(errors="replace") for path in headers if path.exists())


def find_calls(text: str) -> list[Call]:
    """By name, and then the newest first. That one has the highest _vN, and so on down."""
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
            calls.append(Call(name, version, name if newest - age == 1 else f"{name}_v{newest - age}"))
    return calls


def find_parameters(text: str) -> dict[str, list[tuple[str, str]]]:
    """The type and name of each parameter, by the typedef's name after PFN_."""
    return {
        typedef: re.findall(r"\s*([^,]*[ *])(\w+)\s*(?:,|$)", listed)
        for typedef, listed in re.findall(r"\*\s*PFN_(\w+)\)\s*\(([^)]*)\)", text)
    }


def forward(macro: str, symbol: str, target: str, parameters: list[tuple[str, str]]) -> str:
    declared = ", ".join(kind + name for kind, name in parameters)
    return f"{macro}({symbol}, {target}, ({declared}), ({', '.join(name for _, name in parameters)}))\n"


def define(calls: list[Call], parameters: dict[str, list[tuple[str, str]]]) -> tuple[list[Call], str]:
    """Gives the entry points for a default stream per thread, and the definitions of all."""

    def types(call: Call) -> list[str]:
        return [kind.replace(" ", "") for kind, _ in parameters.get(f"{call.name}_v{call.version}", [])]

    source = ""
    for newer, call in zip([Call("", 0, ""), *calls], calls):
        if newer.name == call.name and types(call) and types(call) == types(newer):
            source += forward("OLDER", call.symbol, newer.symbol, parameters[f"{call.name}_v{call.version}"])
        else:
            source += f"UNMODELLED({call.symbol})\n"
    per_thread = []
    for typedef, listed in parameters.items():
        if found := re.fullmatch(r"(\w+)_v(\d+)(_ptds|_ptsz)", typedef):
            plain = next(call for call in calls if call.name == found[1] and call.version <= int(found[2]))
            per_thread.append(Call(plain.name, int(found[2]), plain.symbol + found[3], True))
            source += forward("PER_THREAD", per_thread[-1].symbol, plain.symbol, listed)
    return per_thread, source


def main() -> None:
    folder, header, source = map(Path, sys.argv[1:])
    calls = find_calls(read_headers(folder, ["", "GL", "EGL", "Profiler"]))
    header.write_text("".join(f'#define SYMBOL_{it.name}_{it.version} "{it.symbol}"\n' for it in calls))
    cuda = read_headers(folder, [""])
    per_thread, definitions = define(calls, find_parameters(cuda))
    rows = sorted(calls + per_thread, key=lambda it: (it.name, not it.is_per_thread, -it.version))
    errors = re.findall(r"^\s*(CUDA_SUCCESS|CUDA_ERROR_\w+)\s*=\s*(\d+)", cuda, re.MULTILINE)
    source.write_text(
        '#include "driver/calls.h"\n'
        + definitions
        + "const struct call_version sim_calls[] = {\n"
        + "".join(f'{{"{it.name}", {it.version}, {it.is_per_thread:d}, (any_call)weak_{it.symbol}}},\n' for it in rows)
        + "{0}};\nconst struct error_name sim_errors[] = {\n"
        + "".join(f'{{{number}, "{name}"}},\n' for name, number in errors)
        + "{0}};\n"
    )


if __name__ == "__main__":
    main()
