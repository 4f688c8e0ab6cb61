extern "C" __global__ void k(unsigned *word, void *)
{
#ifdef __CUDA_ARCH__
    *word = __CUDA_ARCH__;
#endif
}
