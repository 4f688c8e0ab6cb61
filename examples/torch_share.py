#!/usr/bin/env python3
"""PyTorch and libgpuc on each other's memory, through ctypes alone: torch_share.py LIBGPUC.so VECTOR_ADD.ptx"""

import ctypes
import sys
from ctypes import byref, c_char_p, c_int64, c_size_t, c_uint32, c_uint64, c_void_p, py_object

try:
    import torch
except ImportError:
    print("skipped: PyTorch is not installed")
    sys.exit(77)

Handle = c_uint64  # a struct of one 64-bit id is passed like the id
GPUC_TYPE_F32 = 11
N = 1 << 20


class Desc(ctypes.Structure):
    def __init__(self, **fields: object) -> None:
        super().__init__(struct_size=ctypes.sizeof(self), **fields)


class BufferDesc(Desc):
    _fields_ = (
        ("struct_size", c_uint32),
        ("flags", c_uint32),
        ("kind", c_uint32),
        ("numa_node", c_uint32),
        ("capacity", c_uint64),
        ("step", c_uint64),
    )


class DlpackDesc(Desc):
    _fields_ = (
        ("struct_size", c_uint32),
        ("flags", c_uint32),
        ("type", c_uint32),
        ("dimensions", c_uint32),
        ("shape", c_void_p),
        ("strides", c_void_p),
    )


class LaunchDesc(Desc):
    _fields_ = (
        ("struct_size", c_uint32),
        ("flags", c_uint32),
        ("grid", c_uint32 * 3),
        ("block", c_uint32 * 3),
        ("defaults", c_uint64 * 9),
    )


class Arg(ctypes.Structure):
    _fields_ = (("opaque", c_uint64 * 2),)


gpuc = ctypes.CDLL(sys.argv[1])
gpuc.gpuc_error_message.restype = c_char_p
gpuc.gpuc_arg_buffer.restype = gpuc.gpuc_arg_i32.restype = Arg
python = ctypes.pythonapi
python.PyCapsule_New.restype = py_object
python.PyCapsule_GetPointer.restype = c_void_p
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"  # a capsule keeps only a pointer to its name


def call(name: str, *args: object) -> None:
    if getattr(gpuc, "gpuc_" + name)(*args):
        raise RuntimeError(gpuc.gpuc_error_message().decode(errors="replace"))


def get(name: str, *args: object) -> Handle:
    handle = Handle()
    call(name, *args, byref(handle))
    return handle


def to_torch(buffer: Handle, *shape: int) -> torch.Tensor:
    numbers = (c_int64 * len(shape))(*shape)
    desc = DlpackDesc(type=GPUC_TYPE_F32, dimensions=len(shape), shape=ctypes.addressof(numbers))
    tensor = c_void_p()
    call("buffer_export_dlpack", buffer, byref(desc), byref(tensor))
    return torch.from_dlpack(python.PyCapsule_New(tensor, FRESH, None))


def from_torch(context: Handle, tensor: torch.Tensor) -> Handle:
    # With a stream of -1 PyTorch orders nothing, which is right for work that goes on in its own stream.
    capsule = py_object(tensor.__dlpack__(stream=-1, max_version=(1, 0)))
    buffer = get("buffer_import_dlpack", context, c_void_p(python.PyCapsule_GetPointer(capsule, FRESH)))
    python.PyCapsule_SetName(capsule, USED)  # the buffer owns the tensor now
    return buffer


def expect(condition: object, claim: str) -> None:
    if not condition:
        sys.exit("wrong: " + claim)
    print(claim)


def torch_on_an_elastic_buffer(context: Handle, stream: Handle) -> None:
    cache = get("buffer_create", context, c_size_t(4 * N), byref(BufferDesc(capacity=1 << 34)))
    first = to_torch(cache, N)
    first.fill_(2).mul_(3)
    call("buffer_resize", cache, c_size_t(4 * 4 * N))
    rows = to_torch(cache, 4, N)
    rows[1:] = rows[0] + 1
    expect(rows.data_ptr() == first.data_ptr(), "the buffer grew under PyTorch's tensor, at the same address")

    last = ctypes.c_float()
    call("buffer_read", stream, cache, c_size_t(4 * (4 * N - 1)), byref(last), c_size_t(4))
    call("stream_sync", stream)
    expect(last.value == 7, "libgpuc reads what PyTorch wrote in place")
    call("buffer_destroy", cache)
    expect(rows.sum(dtype=torch.float64) == 27 * N, "the tensors keep the memory when the buffer is destroyed")


def kernel_on_a_torch_tensor(context: Handle, stream: Handle) -> None:
    module = get("module_load_file", context, sys.argv[2].encode(), None)
    add = get("module_get_kernel", module, b"vector_add")
    before = torch.cuda.memory_allocated()
    x = torch.arange(N, dtype=torch.float32, device="cuda")
    y = torch.empty_like(x)
    buffers = [from_torch(context, x), from_torch(context, y)]
    torch.cuda._sleep(100_000_000)  # a kernel on any other stream would run too early
    x += 1
    del x

    args = (Arg * 4)(*(gpuc.gpuc_arg_buffer(buffers[i]) for i in (0, 0, 1)), gpuc.gpuc_arg_i32(N))
    call("launch", stream, add, byref(LaunchDesc(grid=(N // 256,), block=(256,))), args, c_size_t(4))
    expect(y.equal(2 * torch.arange(1.0, N + 1, device="cuda")), "a libgpuc kernel ran in order in PyTorch's stream")
    del y
    expect(torch.cuda.memory_allocated() == before + 8 * N, "the buffers keep the memory when the tensors are deleted")
    for buffer in buffers:
        call("buffer_destroy", buffer)
    expect(torch.cuda.memory_allocated() == before, "PyTorch gets it back when they are destroyed")


def main() -> None:
    if not torch.cuda.is_available():
        print("skipped: PyTorch has no GPU")
        sys.exit(77)
    context = get("context_create", None)
    with torch.cuda.stream(torch.cuda.Stream()):
        stream = get("stream_wrap", context, c_void_p(torch.cuda.current_stream().cuda_stream))
        torch_on_an_elastic_buffer(context, stream)
        kernel_on_a_torch_tensor(context, stream)


if __name__ == "__main__":
    main()
