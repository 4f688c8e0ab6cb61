#!/usr/bin/env python3
"""Makes a C string of the kernels' PTX.

    embed.py kernels.ptx kernels.c

nvcc names its own version of PTX and a recent target. The kernels need neither, so they are given the oldest that the
simulator can be asked for.
"""

import re
import sys
from pathlib import Path

ptx, source = map(Path, sys.argv[1:])
text = re.sub(r"^\.version .*\n\.target .*", ".version 8.0\n.target sm_70", ptx.read_text(), flags=re.MULTILINE)
lines = [line.strip().replace('"', '\\"') for line in text.splitlines()]
source.write_text("const char blas_kernels[] =\n" + "".join(f'"{line}\\n"\n' for line in lines if line) + ";\n")
