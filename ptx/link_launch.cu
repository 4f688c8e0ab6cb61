/* Does not run until it is linked with link_part.cu, and with the device runtime, libcudadevrt.a. */
extern __device__ unsigned link_function(unsigned value);

__global__ void link_child(unsigned *words)
{
    words[threadIdx.x] = link_function(threadIdx.x);
}

extern "C" __global__ void link_parent(unsigned *words, unsigned count)
{
    link_child<<<1, count>>>(words);
}
