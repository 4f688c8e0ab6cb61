#!/usr/bin/env python3
"""differential.py COMPARE NVCC LIBCUDADEVRT ARCHITECTURE [FILE...]: libgpuc against the raw driver, on a GPU.

With no files, it builds images in every way that nvcc and NVRTC offer. Otherwise it takes the images that are given,
whose kernels it launches too, and an even sample of the fatbins inside shared libraries, which it only loads.
"""

import ctypes
import ctypes.util
import mmap
import os
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

compare, nvcc, runtime = os.path.abspath(sys.argv[1]), os.path.abspath(sys.argv[2]), os.path.realpath(sys.argv[3])
arch = sys.argv[4]
MOST_OF_A_LIBRARY = 250  # cuFFT has thousands, which the driver must compile
pool = ThreadPoolExecutor(min(os.cpu_count(), 16))

STORE = """{
    if (!threadIdx.x && !threadIdx.y && !blockIdx.x)
        to[0] = mix(blockDim.x, n), to[1] = mix(blockDim.y, table[n % 2]), to[2] = mix(gridDim.x, start);
}
"""
CALLEE = "__device__ unsigned mix(unsigned x, unsigned y) { return x * 31 + y; }\n"
ATTRIBUTES = {"plain": "", "bounded": "__launch_bounds__(128)"}
if int(arch) >= 90:
    ATTRIBUTES |= {"paired": "__cluster_dims__(2, 1, 1)", "capped": "__launch_bounds__(128, 1, 2)"}
    if "release 12" not in subprocess.run([nvcc, "--version"], capture_output=True, text=True, check=True).stdout:
        ATTRIBUTES |= {
            "any_cluster": "__cluster_dims__()",
            "sized": "__block_size__((32, 4, 1))",
            "sized_pairs": "__block_size__((128, 1, 1), (2, 1, 1))",
        }
CALLER = (
    "extern __device__ unsigned mix(unsigned, unsigned);\n"
    "__constant__ unsigned table[2] = {3, 4};\n__managed__ unsigned start = 5;\n"
) + "".join(f'extern "C" __global__ void {it} {name}(unsigned *to, int n) {STORE}' for name, it in ATTRIBUTES.items())
PARENT = """
__global__ void child(unsigned *to) { to[threadIdx.x] = threadIdx.x; }
extern "C" __global__ void parent(unsigned *to) { if (!threadIdx.x && !threadIdx.y) child<<<1, 8>>>(to); }
"""
SM, COMPUTE = f"-gencode=arch=compute_{arch},code=sm_{arch}", f"-gencode=arch=compute_{arch},code=compute_{arch}"
LTO = f"-gencode=arch=compute_{arch},code=lto_{arch}"
VARIANTS = ["-O3", "-G", "-lineinfo", "--use_fast_math", "-Xptxas=-O0"]
RELOCATABLE = ["-rdc=true", "-ewp"]
jobs = []


def build(source, *flags):
    suffix = {"-dc": ".o", "-c": ".o", "-optix-ir": ".optixir"}.get(flags[0], "." + flags[0][1:])
    name = f"{source}{len(jobs)}{suffix}"
    jobs.append(pool.submit(subprocess.run, [nvcc, *flags, source + ".cu", "-o", name], check=True))
    return name


def compile_at_run_time(what, text, *options):
    nvrtc = ctypes.CDLL("libnvrtc.so.13" if "sized" in ATTRIBUTES else ctypes.util.find_library("nvrtc"))
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    listed = (ctypes.c_char_p * len(options))(*(it.encode() for it in options))
    assert not nvrtc.nvrtcCreateProgram(ctypes.byref(program), text.encode(), b"a.cu", 0, None, None)
    assert not nvrtc.nvrtcCompileProgram(program, len(options), listed)
    assert not nvrtc[f"nvrtcGet{what}Size"](program, ctypes.byref(size))
    data = ctypes.create_string_buffer(size.value)
    assert not nvrtc[f"nvrtcGet{what}"](program, data)
    path = Path(f"nvrtc{len(list(Path().glob('nvrtc*')))}.{what.lower()}")
    path.write_bytes(data.raw)
    return path.name


def make_cases():
    """Those that must all give the same results, and the others."""
    for name, text in {
        "whole": CALLEE + CALLER,
        "caller": CALLER,
        "callee": CALLEE,
        "parent": PARENT,
        "no": "",
    }.items():
        Path(name + ".cu").write_text(text)
    targets = [f"-arch=sm_{arch}"] + [f"-arch=sm_{arch}a"] * (int(arch) >= 90)
    same = [build("whole", form, targets[0], it) for form in ("-ptx", "-cubin", "-fatbin") for it in VARIANTS]
    same += [build("whole", form, it) for form in ("-ptx", "-cubin", "-fatbin") for it in targets[1:]]
    packings = [["-no-compress"], *(["-Xfatbin=-compress-all", f"-compress-mode={it}"] for it in ("speed", "size"))]
    same += [build("whole", "-fatbin", *code, *it) for code in ([SM], [COMPUTE], [SM, COMPUTE]) for it in packings]
    forms = [("-dc", SM), ("-dc", COMPUTE), *((it, targets[0], "-rdc=true") for it in ("-ptx", "-cubin", "-fatbin"))]
    callers, callees = ([build(source, *it) for it in forms] for source in ("caller", "callee"))
    forms = [("-dc", LTO), ("-dc", "-dlto", targets[0]), ("-fatbin", LTO, "-rdc=true")]
    forms.append(("-ltoir", "-dlto", targets[0], "-rdc=true"))
    lto_callers, lto_callees = ([build(source, *it) for it in forms] for source in ("caller", "callee"))
    parents = [build("parent", it, targets[0], "-rdc=true") for it in ("-dc", "-ptx", "-cubin")]
    others = [build("no", form, targets[0]) for form in ("-ptx", "-cubin", "-fatbin")]
    same += [build("whole", "-ptx", targets[0], it) for it in RELOCATABLE]
    unlinked = [build("whole", form, targets[0], it) for form in ("-cubin", "-fatbin") for it in RELOCATABLE]
    others += [build("parent", "-fatbin", "-arch=all-major", "-rdc=true"), build("callee", "-optix-ir")]
    others += [build("whole", form, "-arch=sm_120a") for form in ("-ptx", "-cubin", "-fatbin")]
    final = build("whole", "-c", targets[0])
    for job in jobs:
        job.result()

    for option in ("-G", "-lineinfo", "--use_fast_math", *RELOCATABLE):
        same.append(compile_at_run_time("PTX", CALLEE + CALLER, f"-arch=compute_{arch}", option))
        cubins = [compile_at_run_time("CUBIN", CALLEE + CALLER, it, option) for it in targets]
        (unlinked if option in RELOCATABLE else same).extend(cubins)
    lto_callers.append(compile_at_run_time("LTOIR", CALLER, targets[0], "-dlto"))
    lto_callees.append(compile_at_run_time("LTOIR", CALLEE, targets[0], "-dlto"))
    for name in [it for it in same if it.endswith(".cubin")]:  # as CuPy stores them
        Path("short-" + name).write_bytes(Path(name).read_bytes()[:-1])
        same.append("short-" + name)
    Path("two.fatbin").write_bytes(2 * Path(next(it for it in same if it.endswith(".fatbin"))).read_bytes())
    subprocess.run(["ar", "rcs", "both.a", callers[0], callees[0]], check=True)
    subprocess.run(["ar", "rcsT", "thin.a", callees[0]], check=True)
    subprocess.run(["ar", "rcs", "lto.a", lto_callees[0]], check=True)
    same += ["two.fatbin", "link:both.a", f"link:{callers[0]},thin.a", f"lto:{lto_callers[0]},lto.a"]
    same += [f"link:{first},{second}" for first in callers for second in callees]
    same += [f"lto:{first},{second}" for first in lto_callers for second in [*lto_callees, callees[0]]]
    others += [*unlinked, *(f"link:{it}" for it in unlinked)]
    others += [*callers, *lto_callers, *parents, final, "both.a", f"link:{final}", f"link:{callers[0]}"]
    others += [f"link:{it},{runtime}" for it in parents] + [f"link:{parents[0]}"]
    return same, others


def split_library(path):
    """Writes out each fatbin that a walk over its entries shows to be one."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        at = 0
        while (at := data.find(b"\x50\xed\x55\xba\x01\x00\x10\x00", at)) >= 0:
            entry, end = at + 16, at + 16 + struct.unpack_from("<Q", data, at + 8)[0]
            while entry + 16 <= end <= len(data) and (step := sum(struct.unpack_from("<IQ", data, entry + 4))):
                entry += step
            if entry == end:
                name = f"{Path(path).name}-{at}.fatbin"
                Path(name).write_bytes(data[at:end])
                yield name
            at = end if entry == end else at + 1


def run(title, cases, *flags):
    """Prints the counts, and returns each case's line in words."""
    shares = min(len(cases), 12)
    commands = [[compare, *flags, *cases[i::shares]] for i in range(shares)]
    outputs = pool.map(lambda it: subprocess.run(it, stdout=subprocess.PIPE, text=True, check=False).stdout, commands)
    lines = [line.split() for output in outputs for line in output.splitlines()]
    agreed = sum(it[0] == "agree" for it in lines)
    print(
        f"{title}: {agreed} of {len(cases)} agree; {sum(it[2] == 'loaded' for it in lines)} load, with",
        f"{sum(int(it[3]) for it in lines)} kernels, and {sum(int(it[4]) for it in lines)} launches ran",
        flush=True,
    )
    faults.extend(set(cases) - {it[1] for it in lines if it[0] == "agree"})
    return lines


if os.environ.get("GPUC_TEST_DRIVER") == "sim":
    print("skipped: the simulator is no driver to compare with")
    sys.exit(77)
files, faults = [os.path.abspath(it) for it in sys.argv[5:]], []
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    if images := [it for it in files if ".so" not in Path(it).suffixes]:
        run("the images given", images, "--run")
    for library in (it for it in files if it not in images):
        found = list(split_library(library))
        run(f"{Path(library).name}, of {len(found)} fatbins", found[:: len(found) // MOST_OF_A_LIBRARY + 1])
    if not files:
        same, others = make_cases()
        lines = run("one source, built every way", same, "--run")
        faults += [f"{it[1]} gives other results" for it in lines if it[2:] != lines[0][2:] or not int(it[4])]
        run("other sources, and what does not load", others, "--run")
sys.exit("\n".join(faults) or 0)
