/* Kernels that decide what a graph does next. */

extern "C" __global__ void steer_by_word(cudaGraphConditionalHandle condition, const unsigned *word)
{
    cudaGraphSetConditional(condition, *word);
}

extern "C" __global__ void steer_count_down(cudaGraphConditionalHandle condition, unsigned *word)
{
    cudaGraphSetConditional(condition, --*word);
}
