/* One Jacobi step on `count` cells from `first` on. The first and last column stay as they are. */
extern "C" __global__ void jacobi(float *to, const float *from, int width, int first, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x, at = first + i, x = at % width;
    if (i < count && x > 0 && x < width - 1)
        to[at] = 0.25F * (from[at - 1] + from[at + 1] + from[at - width] + from[at + width]);
}
