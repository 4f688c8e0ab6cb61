/* Samples a texture of any form at given points, for comparison with a reference. */

struct sample_point {
    float x, y, z, level;
    int layer;
};

enum sample_form { LINE, IMAGE, VOLUME, LINES, IMAGES, CUBE, CUBES, GATHER, INTEGERS };

static __device__ float4 sample_at(cudaTextureObject_t texture, int form, sample_point at)
{
    switch (form) {
    case LINE:
        return tex1DLod<float4>(texture, at.x, at.level);
    case IMAGE:
        return tex2DLod<float4>(texture, at.x, at.y, at.level);
    case VOLUME:
        return tex3DLod<float4>(texture, at.x, at.y, at.z, at.level);
    case LINES:
        return tex1DLayeredLod<float4>(texture, at.x, at.layer, at.level);
    case IMAGES:
        return tex2DLayeredLod<float4>(texture, at.x, at.y, at.layer, at.level);
    case CUBE:
        return texCubemapLod<float4>(texture, at.x, at.y, at.z, at.level);
    case CUBES:
        return texCubemapLayeredLod<float4>(texture, at.x, at.y, at.z, at.layer, at.level);
    case GATHER:
        return tex2Dgather<float4>(texture, at.x, at.y);
    default:
        int4 whole = tex1D<int4>(texture, at.x);
        return make_float4(whole.x, whole.y, whole.z, whole.w);
    }
}

extern "C" __global__ void sample(float4 *out, cudaTextureObject_t texture, int form, const sample_point *points)
{
    out[threadIdx.x] = sample_at(texture, form, points[threadIdx.x]);
}
