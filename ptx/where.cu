static __device__ unsigned multiprocessor_id()
{
    unsigned id;
    asm("mov.u32 %0, %%smid;" : "=r"(id));
    return id;
}

/* Each block marks the multiprocessor that it runs on, and holds it for a while. */
extern "C" __global__ void where(unsigned char *marks, long long cycles)
{
    marks[multiprocessor_id()] = 1;
    for (long long start = clock64(); clock64() - start < cycles;)
        continue;
}
