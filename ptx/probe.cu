/* Kernels with which the tests see what a launch really did. */

__constant__ int probe_table[4] = {10, 20, 30, 40};
__device__ int probe_total = 5;

struct probe_pair {
    double real;
    int whole;
};

extern "C" __global__ void probe_nothing()
{
}

extern "C" __global__ void probe_echo(double *out, int i32, unsigned u32, long long i64, unsigned long long u64,
                                      float f32, double f64, char i8, probe_pair pair)
{
    double values[] = {(double)i32, (double)u32, (double)i64, (double)u64,       f32,
                       f64,         (double)i8,  pair.real,   (double)pair.whole};
    for (int i = 0; i < 9; i++)
        out[i] = values[i];
}

/* The grid, the block, and how many threads ran. */
extern "C" __global__ void probe_shape(unsigned *out)
{
    unsigned shape[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z};
    if (atomicAdd(&out[6], 1U) == 0)
        for (int i = 0; i < 6; i++)
            out[i] = shape[i];
}

/* Stays busy for a number of clock cycles, and only then stores. */
extern "C" __global__ void probe_store_late(unsigned *out, unsigned value, long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;)
        continue;
    *out = value;
}

extern "C" __global__ void probe_copy_late(unsigned *out, const volatile unsigned *in, long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;)
        continue;
    *out = *in;
}

extern "C" __global__ void probe_copy_plain(unsigned *out, const unsigned *in)
{
    *out = *in;
}

/* Not extern "C", on purpose. */
__global__ void __launch_bounds__(128) probe_add_table(int index)
{
    atomicAdd(&probe_total, probe_table[index]);
}
