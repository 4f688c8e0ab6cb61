/* Does not run until it is linked with link_part.cu. */
extern __device__ unsigned link_function(unsigned value);

extern "C" __global__ void link_apply(unsigned *word)
{
    *word = link_function(*word);
}
