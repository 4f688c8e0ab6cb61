#!/usr/bin/env python3
"""layouts.py ROOT CC [--write]: what a program built for 2.0 has baked in stays as layouts.txt has it."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

root, compiler = Path(sys.argv[1]), sys.argv[2]
stored = root / "tests/abi/layouts.txt"
text = subprocess.check_output([compiler, "-E", "-P", f"-I{root}/include", root / "include/gpuc/gpuc.h"], text=True)
first_sizes = dict(re.findall(r"GP_FIRST_SIZE_OF_(\w+) = (\d+)", (root / "lib/base/first_sizes.h").read_text()))

lines = []
for body, struct in re.findall(r"typedef struct gpuc_\w+ *\{([^{}]*)\} (\w+);", text):
    size = first_sizes.get(struct, f"sizeof({struct})")  # those with a struct_size may grow
    lines.append(f'printf("{struct} %zu\\n", (size_t){size});')
    lines.append(f'_Static_assert(sizeof({struct}) >= {size}, "{struct}");')
    for called, plain in re.findall(r"\(\*(\w+)\)\([^;]*;|(\w+)(?:\[[^\]]*\])*[,;]", body):
        field = called or plain
        place = f"offsetof({struct}, {field}), sizeof((({struct} *)0)->{field})"
        lines.append(f'printf("{struct}.{field} %zu %zu\\n", {place});')
for body in re.findall(r"enum gpuc_\w+ *\{([^}]*)\}", text):
    lines += [f'printf("{name} %d\\n", (int){name});' for name in re.findall(r"(GPUC_\w+) =", body)]
for name in re.findall(r"#define (GPUC_KIND_\w+)", (root / "include/gpuc/values.h").read_text()):
    lines.append(f'printf("{name} %d\\n", {name});')

with tempfile.TemporaryDirectory() as folder:
    source = "#include <gpuc/gpuc.h>\n#include <stdio.h>\nint main(void) {\n" + "\n".join(lines) + "}\n"
    command = [compiler, "-xc", f"-I{root}/include", "-", "-o", f"{folder}/print"]
    subprocess.run(command, input=source, text=True, check=True)
    now = subprocess.check_output([f"{folder}/print"], text=True).splitlines()

changed = sorted(set(stored.read_text().splitlines()) - set(now))
assert not changed, "these have changed or gone:\n" + "\n".join(changed)
if "--write" in sys.argv:
    stored.write_text("\n".join(now) + "\n")
else:
    assert set(now) <= set(stored.read_text().splitlines()), "add what is new to layouts.txt, with --write"
