#!/usr/bin/env python3
"""generate.py TRIED.h TRIED.c HEADER...: for each public function, a stand-in that calls visit(), and its table row."""

import re
import sys
from pathlib import Path

commented = "".join(Path(path).read_text() for path in sys.argv[3:])
text = re.sub(r"/\*.*?\*/", "", commented, flags=re.DOTALL)
promises = {
    function: dict(re.findall(r"(\w+): (.*)", lines))
    for lines, function in re.findall(
        r"((?:^ \* \w+: .*\n)+) \*/\nGPUC_API [^(]*?(gpuc_\w+)\(", commented, re.MULTILINE
    )
}
handles = re.findall(r"typedef struct (gpuc_\w+) +\{ uint64_t id; \}", text)
enums = re.findall(r"typedef enum (gpuc_\w+)", text)
sized = re.findall(r"^ +GPUC_STRUCT_SIZE\((\w+)\)", text, flags=re.MULTILINE)

# Where the headers give a meaning to what would otherwise be a mistake: "function.parameter".
MAY_BE_NULL = r".*_destroy(_nowait)?\..*|.*_destroy_async\.(?!stream).*|gpuc_(pool_free|stream_set_l2_window)\.buffer"
MAY_BE_NULL += r"|gpuc_exec_wrap\.graph"
UNCHECKED = (
    r".*(_call|_callback|_foreign)\.(data|release)|gpuc_(context|stream)_wrap\.native|.*_receive\.size"
    r"|gpuc_socket_.*\.descriptor|gpuc_label_get\.size|gpuc_address_copy\.size|gpuc_(buffer|physical)_import.*\.size"
    r"|gpuc_driver_check\.result"
)


def role_of(function, kind, name):
    where, target = f"{function}.{name}", kind.removeprefix("const ").removesuffix(" *")
    if re.fullmatch(UNCHECKED, where):
        return "ANYTHING"
    if kind in handles or (kind, name) == ("uint64_t", "id"):
        return "HANDLE_OR_NULL" if re.fullmatch(MAY_BE_NULL, where) else "HANDLE"
    if kind.startswith("const ") and not kind.endswith("**"):
        return "DESC" if target in sized else {"gpuc_node": "NODES", "gpuc_arg": "ARGUMENTS"}.get(target, "INPUT")
    if kind in ("void *", "gpuc_host_fn", "gpuc_log_fn", "gpuc_foreign_fn") or re.fullmatch(r"struct \w+ \*", kind):
        return "INPUT"
    if where == "gpuc_descriptor_close.descriptor":
        return "INPUT"
    if kind.endswith("*"):
        return "INFO_OUTPUT" if target in sized else "HANDLE_OUTPUT" if target in handles else "OUTPUT"
    if kind in enums or (kind == "int" and name not in ("limit", "attribute", "value")):
        return "NUMBER"
    return "AMOUNT" if re.fullmatch(r"(\w+_)?(offset|count)|size", name) else "ANYTHING"


def parse(parameter):
    kind, name, array = re.fullmatch(r"(.*?) ?(\w+)(\[\w+\])?", parameter.strip()).groups()
    return kind + (" *" if array else ""), name


header = ["#pragma once", "#include <gpuc/gpuc.h>"]
source = ['#define TRIED_C\n#include "base/first_sizes.h"\n#include "sweep/visit.h"\n#include "tried.h"']
renames, rows = [], []
for index, (result, function, listed) in enumerate(
    re.findall(r"^GPUC_API ([^(]*?)(gpuc_\w+)\((.*?)\);", text, re.DOTALL | re.MULTILINE)
):
    parameters = [] if listed == "void" else [parse(it) for it in " ".join(listed.split()).split(",")]
    signature = f"{result}tried_{function}({listed})"
    header.append(signature + ";")
    renames.append(f"#define {function} tried_{function}")
    if result != "gpuc_status ":
        names = ", ".join(name for _, name in parameters)
        source.append(f"{signature} {{ functions[{index}].is_reached = true; return {function}({names}); }}")
        rows.append(f'{{.name = "{function}"}},')
        continue
    unpacked = ", ".join(f"UNPACK({kind}, words[{i}])" for i, (kind, _) in enumerate(parameters))
    packed = "".join(f"PACK({kind}, {name}), " for kind, name in parameters)
    source.append(
        f"static gpuc_status call_{function}(const uint64_t *words) {{ (void)words; return {function}({unpacked}); }}"
    )
    source.append(f"{signature} {{ return visit(&functions[{index}], (uint64_t[MAX_PARAMETERS]){{{packed}0}}); }}")
    cells = ""
    for kind, name in parameters:
        role, target = role_of(function, kind, name), kind.removeprefix("const ").removesuffix("*").strip()
        size = f"sizeof({target})" if "OUTPUT" in role or role == "DESC" else "0"
        least = f"GP_FIRST_SIZE_OF_{target}" if role in ("DESC", "INFO_OUTPUT") else "0"
        cells += f'{{"{name}", {role}, {size}, {least}, {handles.index(target) if target in handles else -1}}}, '
    lines = ", ".join(f'"{promises[function].get(it, "")}"' for it in ("Blocks", "Capture", "Batch"))
    rows.append(f'{{"{function}", call_{function}, {{{cells}{{0}}}}, {lines}, false}},')

source += ["struct function functions[] = {", *rows, "{0}};"]
Path(sys.argv[1]).write_text("\n".join([*header, "#ifndef TRIED_C", *renames, "#endif", ""]))
Path(sys.argv[2]).write_text("\n".join([*source, ""]))
