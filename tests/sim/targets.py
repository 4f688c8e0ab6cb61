#!/usr/bin/env python3
"""targets.py PTXAS GPUC_SIM DIFFERENTIAL TARGETS

For each target, the simulator refuses those of the differential test's opcodes that the assembler refuses.
"""

import re
import subprocess
import sys
import tempfile

ptxas, gpuc_sim, differential, targets = sys.argv[1:]
printed = subprocess.run([gpuc_sim, differential, "print"], capture_output=True, text=True, check=True).stdout
kernels = [module[module.index(".entry") :] for module in printed.split(".version")[1:] if ".entry" in module]

# One statement on each line, and only the first of each opcode.
opcode_at: dict[int, str] = {}
known: set[str] = set()
lines = [".version 8.7", "", ".address_size 64"]
for number, kernel in enumerate(kernels):
    head, body = kernel.replace(".entry run", f".entry run{number}").split("{", 1)
    lines.append(head.replace(".reqnctapercluster 2", "").replace("\n", " ") + "{")
    for statement in body.replace("\n", " ").split(";"):
        parts = re.match(r"([\s{}]*(?:\w+: )?\s*)(?:@!?\w+ )?(\S*)", statement)
        assert parts
        before, opcode = parts.groups()
        if opcode in known or not opcode:
            lines.append(before)
            continue
        lines.append(statement + ";")
        if not opcode.startswith("."):
            known.add(opcode)
            opcode_at[len(lines)] = opcode
assert len(known) > 5000

wrong = 0
for target in ["70", "75", "80", "86", "89", "90"]:
    lines[1] = f".target sm_{target}"
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write("\n".join(lines) + "\n")
        file.flush()
        log = subprocess.run(
            [ptxas, "-arch=sm_90", file.name, "-o", "/dev/null"], check=False, capture_output=True, text=True
        )
    refused = {opcode_at[int(line)] for line in re.findall(r"line (\d+); error", log.stderr)}
    ours = subprocess.run([targets, target], input="\n".join(known), capture_output=True, text=True, check=True)
    assert refused, log.stderr
    for opcode in sorted(refused ^ set(ours.stdout.split())):
        print(f"sm_{target}: only {'ptxas' if opcode in refused else 'the simulator'} refuses {opcode}")
        wrong += 1
sys.exit(wrong != 0)
