/* The other half of linked.cu. */
__device__ int factor;
__managed__ int result;

__device__ int scaled(int value)
{
    return factor * value;
}
