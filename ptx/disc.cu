/* Draws rings around the centre of an image of bytes whose rows are `pitch` apart. */
extern "C" __global__ void disc(unsigned char *image, size_t pitch, int width, int height)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int dx = x - width / 2, dy = 2 * (y - height / 2);
    if (x < width && y < height)
        image[y * pitch + x] = " .:*#"[(dx * dx + dy * dy) / 60 % 5];
}
