#!/usr/bin/env python3
"""consumers.py LIBGPUC.so: what docs/libraries.md says of PyTorch and JAX, with the real ones on a GPU."""

import ctypes
import os
import sys
from ctypes import byref, c_size_t, c_void_p, py_object
from pathlib import Path

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
if os.environ.get("GPUC_TEST_DRIVER") == "sim":
    print("skipped: they do not run on the simulator")
    sys.exit(77)
try:
    import jax
    import torch
    from torch_share import FRESH, GPUC_TYPE_F32, BufferDesc, DlpackDesc, call, get, python
except ImportError as error:
    print(f"skipped: {error}")
    sys.exit(77)

DEVICE, PINNED, MANAGED = 1, 4, 7
AS_CUDA, AS_CPU, READ_ONLY = 1, 2, 1 << 12
CPU, CUDA = 1, 2
UNVERSIONED, USED = b"dltensor", b"used_dltensor"
Floats = ctypes.c_float * 4
context = get("context_create", None)
stream = get("stream_create", context, None)


def new_buffer(kind):
    buffer = get("buffer_create", context, c_size_t(16), byref(BufferDesc(kind=kind)))
    call("buffer_write", stream, buffer, c_size_t(0), Floats(1, 2, 3, 4), c_size_t(16))
    call("stream_sync", stream)
    return buffer


def read(buffer):
    floats = Floats()
    call("buffer_read", stream, buffer, c_size_t(0), floats, c_size_t(16))
    call("stream_sync", stream)
    return list(floats)


def export(buffer, flags, suffix=""):
    tensor = c_void_p()
    call("buffer_export_dlpack" + suffix, buffer, byref(DlpackDesc(flags=flags, type=GPUC_TYPE_F32)), byref(tensor))
    return python.PyCapsule_New(tensor, UNVERSIONED if suffix else FRESH, None)


class ForJax:
    def __init__(self, buffer, flags):
        self.buffer, self.flags = buffer, flags

    def __dlpack__(self, **_):
        return export(self.buffer, self.flags, "_unversioned")

    def __dlpack_device__(self):
        return CPU if self.flags & AS_CPU else CUDA, 0


for kind, flags in [(DEVICE, READ_ONLY), (PINNED, AS_CUDA), (PINNED, AS_CPU), (MANAGED, AS_CUDA), (MANAGED, AS_CPU)]:
    buffer = new_buffer(kind)
    tensor = torch.from_dlpack(export(buffer, flags))
    assert tensor.is_cuda == (flags != AS_CPU)
    tensor *= 2
    torch.cuda.synchronize()
    assert read(buffer) == [2, 4, 6, 8]
    print(f"PyTorch writes in place to kind {kind} with flags {flags}")

for kind, flags in [(DEVICE, 0), (MANAGED, AS_CUDA), (PINNED, AS_CUDA), (PINNED, AS_CPU)]:
    assert (jax.dlpack.from_dlpack(ForJax(new_buffer(kind), flags)) + 1).tolist() == [2, 3, 4, 5]
    print(f"JAX reads kind {kind} with flags {flags}")

capsule = py_object((jax.numpy.arange(4.0) * 3).block_until_ready().__dlpack__())
buffer = get("buffer_import_dlpack_unversioned", context, c_void_p(python.PyCapsule_GetPointer(capsule, UNVERSIONED)))
python.PyCapsule_SetName(capsule, USED)
assert read(buffer) == [0, 3, 6, 9]
call("buffer_destroy", buffer)
print("libgpuc reads an array of JAX's")
