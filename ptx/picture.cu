/* Kernels that make pictures, of four bytes a pixel, with a thread for each. The grid covers the picture exactly. */

static __device__ uchar4 picture_pixel(float4 color)
{
    return make_uchar4(255 * color.x + 0.5F, 255 * color.y + 0.5F, 255 * color.z + 0.5F, 255 * color.w + 0.5F);
}

static __device__ int2 picture_place()
{
    return make_int2(blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y);
}

/* Turns a square texture about its centre. */
extern "C" __global__ void picture_rotate(uchar4 *out, cudaTextureObject_t texture, float angle)
{
    int2 at = picture_place();
    int size = gridDim.x * blockDim.x;
    float u = (at.x + 0.5F) / size - 0.5F, v = (at.y + 0.5F) / size - 0.5F, sine, cosine;
    sincosf(angle, &sine, &cosine);
    out[at.y * size + at.x] =
        picture_pixel(tex2D<float4>(texture, u * cosine - v * sine + 0.5F, v * cosine + u * sine + 0.5F));
}

/* A sheet of square tiles. Each row of them shows the next texture of the table, and each column its next level. */
extern "C" __global__ void picture_tiles(uchar4 *out, const cudaTextureObject_t *table, int tile)
{
    int2 at = picture_place();
    float4 color =
        tex2DLod<float4>(table[at.y / tile], (at.x % tile + 0.5F) / tile, (at.y % tile + 0.5F) / tile, at.x / tile);
    out[at.y * gridDim.x * blockDim.x + at.x] = picture_pixel(color);
}

/* Rings that move outwards with the frame. examples/picture.h has the same for the host. */
static __device__ uchar4 picture_rings(int2 at, int frame)
{
    int dx = at.x - 160, dy = at.y - 96, ring = (dx * dx + dy * dy) / 64 - 8 * frame;
    return make_uchar4(at.x / 2, at.y, ring & 64 ? 255 - 4 * ring : 4 * ring, 255);
}

extern "C" __global__ void picture_to_surface(cudaSurfaceObject_t out, int frame)
{
    int2 at = picture_place();
    surf2Dwrite(picture_rings(at, frame), out, at.x * sizeof(uchar4), at.y);
}

extern "C" __global__ void picture_to_buffer(uchar4 *out, int frame)
{
    int2 at = picture_place();
    out[at.y * gridDim.x * blockDim.x + at.x] = picture_rings(at, frame);
}
