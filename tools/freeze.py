#!/usr/bin/env python3
"""Prints assertions of all that the public headers declare today: tools/freeze.py >tests/abi/release_N.c"""

import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
HEADERS = sorted(path.name for path in (ROOT / "include/gpuc").glob("*.h"))
INCLUDES = '#include "base/first_sizes.h"\n' + "".join(f"#include <gpuc/{name}>\n" for name in HEADERS)
NOT_FROZEN = r"GPUC_(\w+_H|API|BEGIN_DECLS|END_DECLS|VERSION\w*|\w+_)"


def clang(source: str, *options: str) -> str:
    command = ["clang", "-xc", "-std=c11", f"-I{ROOT}/include", f"-I{ROOT}/lib", *options, "-"]
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout


def assertions(node: dict[str, Any]) -> list[tuple[str, str]]:
    """Lines with a place for a number, each with the C expression that gives it."""
    name, kind, inner = node.get("name", ""), node["kind"], node.get("inner", [])
    if kind == "EnumDecl":
        names = [it["name"] for it in inner if it.get("name", "").startswith("GPUC_")]
        sizes = [(f"SIZE({name}, %lld);", f"sizeof({name})")] if names and name else []
        return sizes + [(f"CONSTANT({it}, %lld);", it) for it in names]
    if not name.startswith("gpuc_") or name.endswith("_"):
        return []
    if kind == "RecordDecl":
        fields = [(it["name"], it["type"]["qualType"]) for it in inner]
        size = "GROWING_SIZE" if fields[0][0] == "struct_size" else "SIZE"
        least = [(f"CONSTANT(GP_FIRST_SIZE_OF_{name}, %lld);", f"GP_FIRST_SIZE_OF_{name}")] if size != "SIZE" else []
        return [(f"{size}({name}, %lld);", f"sizeof({name})"), *least] + [
            (f"FIELD({name}, {field}, %lld, {its_type});", f"offsetof({name}, {field})") for field, its_type in fields
        ]
    its_type = node["type"]["qualType"]
    if kind == "FunctionDecl":
        return [(f"FUNCTION({name}, {its_type});", "0")]
    return [] if its_type.startswith(("struct ", "enum ")) else [(f"SAME_TYPE({name}, {its_type});", "0")]


def main() -> None:
    tree = json.loads(clang(INCLUDES, "-fsyntax-only", "-Xclang", "-ast-dump=json"))
    lines = [line for node in tree["inner"] for line in assertions(node)]
    macros = [
        it
        for it in re.findall(r"#define (GPUC_\w+) ", clang(INCLUDES, "-E", "-dM"))
        if not re.fullmatch(NOT_FROZEN, it)
    ]
    lines += [
        (f"CONSTANT({it}, %lld);", it) for it in [*sorted(macros), "GPUC_NUMA_NODE(3)", "GPUC_MAKE_VERSION(1, 2, 3)"]
    ]
    body = "".join(f'printf("{text}\\n", (long long)({value}));' for text, value in lines)
    with tempfile.TemporaryDirectory() as folder:
        clang(f"{INCLUDES}#include <stdio.h>\nint main(void) {{ {body} }}", "-w", "-o", f"{folder}/print")
        printed = subprocess.run([f"{folder}/print"], stdout=subprocess.PIPE, text=True, check=True).stdout
    print("/* Written by tools/freeze.py, and never changed: this is what programs of that release rely on. */")
    print(f'#include "frozen.h"\n\n{INCLUDES}\n/* clang-format off */\n{printed.replace("_Bool", "bool")}', end="")


if __name__ == "__main__":
    main()
