/* For streams.c, promises.c and careless.c. Each takes two pointers and a number. */
#define KERNEL(name) extern "C" __global__ void name(unsigned *to, unsigned *from, unsigned value)

KERNEL(put)
{
    to[threadIdx.x] = value;
}

KERNEL(put_every_other)
{
    to[2 * threadIdx.x] = value;
}

KERNEL(copy)
{
    to[threadIdx.x] = from[threadIdx.x] + value;
}

KERNEL(put_then_copy)
{
    from[threadIdx.x] = value;
    __syncthreads();
    to[threadIdx.x] = from[blockDim.x - 1 - threadIdx.x];
}

KERNEL(count)
{
    atomicAdd(to, value);
}

/* `from` is a flag, followed by data. With a `value` of 0 there is no fence. */
KERNEL(produce)
{
    from[1] = 42;
    if (value)
        __threadfence();
    atomicExch(from, 1);
}

KERNEL(consume)
{
    while (!*(volatile unsigned *)from)
        continue;
    __threadfence();
    *to = from[1];
}

KERNEL(raise_flag)
{
    atomicExch(to, 1);
}

KERNEL(poll)
{
    while (!atomicAdd(to, 0))
        continue;
}

/* It runs for long enough that other streams get their turn. */
KERNEL(put_and_linger)
{
    to[1] = value;
    __threadfence();
    *to = 1;
    for (volatile int i = 0; i < 300000; i++)
        continue;
}

KERNEL(allocate)
{
    void *block = malloc(48);
    *to = block != nullptr;
    if (value)
        free(block);
}

namespace other
{
template <typename T> __global__ void all_write(T *to, T *, unsigned)
{
    *to = threadIdx.x + 1;
}

template __global__ void all_write(unsigned *, unsigned *, unsigned);
} // namespace other
