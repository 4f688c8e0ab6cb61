"""A program on cuda.core: kernels from NVRTC and from nvJitLink, memory from a pool, streams, events and a graph."""

import ctypes

import numpy as np
from cuda.core import (
    Device,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Linker,
    LinkerOptions,
    Program,
    ProgramOptions,
    launch,
)

COUNT = 1000
KERNEL = """
extern __device__ float combine(float, float);
template <typename T> __global__ void update(T *words, T factor, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        words[i] = combine(words[i], factor);
}
extern "C" __global__ void linked(float *words, float factor, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        words[i] = combine(words[i], factor);
}
"""
PART = "__device__ float combine(float word, float factor) { return word * factor + 1; }"


def main() -> None:
    device = Device()
    device.set_current()
    arch = f"sm_{device.arch}"
    whole = Program(KERNEL + PART, "c++", ProgramOptions(arch=arch))
    kernels = [whole.compile("cubin", name_expressions=("update<float>",)).get_kernel("update<float>")]
    for form, is_optimised in ("ptx", False), ("ltoir", True):
        options = ProgramOptions(arch=arch, relocatable_device_code=True, link_time_optimization=is_optimised or None)
        parts = [Program(source, "c++", options).compile(form) for source in (KERNEL, PART)]
        linker = Linker(*parts, options=LinkerOptions(arch=arch, link_time_optimization=is_optimised or None))
        kernels.append(linker.link("cubin").get_kernel("linked"))

    stream, other = device.create_stream(), device.create_stream()
    pinned = LegacyPinnedMemoryResource().allocate(4 * COUNT)
    words = np.ctypeslib.as_array((ctypes.c_float * COUNT).from_address(int(pinned.handle)))
    words[:] = np.arange(COUNT)
    expected = words.copy()
    buffer = device.allocate(4 * COUNT, stream=stream)
    buffer.copy_from(pinned, stream=stream)
    config, arguments = LaunchConfig(grid=4, block=256), (buffer, np.float32(2), np.int32(COUNT))
    for kernel in kernels:
        launch(stream, config, kernel, *arguments)
    other.wait(stream.record())
    builder = device.create_graph_builder().begin_building()
    launch(builder, config, kernels[0], *arguments)
    graph = builder.end_building().complete()
    for _ in range(2):
        graph.launch(other)
    buffer.copy_to(pinned, stream=other)
    buffer.close(other)
    other.sync()
    for _ in range(len(kernels) + 2):
        expected = expected * 2 + 1
    np.testing.assert_array_equal(words, expected)
    print(f"cuda.core on {device.name}: {len(kernels)} kernels and a graph are right")


if __name__ == "__main__":
    main()
