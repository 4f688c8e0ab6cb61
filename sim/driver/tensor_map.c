/* Tensor maps, with the checks that cuda.h lists. */
#include "engine/tensor_map.h"
#include "sim.h"

_Static_assert(sizeof(struct tensor_map) <= sizeof(CUtensorMap) && sizeof(CUtensorMap) == TENSOR_MAP_SIZE, "it fits");

API(cuTensorMapEncodeTiled, 12000, CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
    const cuuint64_t *extent, const cuuint64_t *stride, const cuuint32_t *tile, const cuuint32_t *step,
    CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle, CUtensorMapL2promotion fetch,
    CUtensorMapFloatOOBfill fill)
{
    static const enum tensor_type types[] = {TENSOR_U8,      TENSOR_U16,  TENSOR_U32,     TENSOR_S32, TENSOR_U64,
                                             TENSOR_S64,     TENSOR_F16,  TENSOR_F32,     TENSOR_F64, TENSOR_BF16,
                                             TENSOR_F32_FTZ, TENSOR_TF32, TENSOR_TF32_FTZ};
    ENTER(NEEDS_CONTEXT);
    CHECK(sim_has_clusters(), CUDA_ERROR_NOT_SUPPORTED);
    if (sim_settings[SETTING_CAPABILITY] >= 100 && (type >= COUNT_OF(types) || swizzle > CU_TENSOR_MAP_SWIZZLE_128B))
        return sim_unmodelled("a tensor map of packed elements, or with a swizzle in larger atoms");
    unsigned alignment = interleave == CU_TENSOR_MAP_INTERLEAVE_32B ? 32 : 16;
    VALID(map && (uintptr_t)map % TENSOR_MAP_ALIGNMENT == 0 && rank && rank <= MAX_TENSOR_RANK);
    VALID((uintptr_t)address % alignment == 0 && extent && (stride || rank == 1) && tile && step);
    VALID(type < COUNT_OF(types) && interleave <= CU_TENSOR_MAP_INTERLEAVE_32B &&
          swizzle <= CU_TENSOR_MAP_SWIZZLE_128B);
    VALID(fetch <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B && fill <= (types[type] >= TENSOR_F16));
    struct tensor_map it = {(uintptr_t)address,       .last_dimension = rank - 1, .type = types[type],
                            .interleave = interleave, .swizzle = swizzle,         .fills_nan = fill};
    uint64_t elements = 1;
    for (unsigned axis = 0; axis < rank; axis++) {
        VALID(extent[axis] - 1 <= UINT32_MAX && tile[axis] - 1 < 256 && step[axis] - 1 < 8);
        VALID(!axis || (stride[axis - 1] % alignment == 0 && !(stride[axis - 1] >> 40)));
        it.last_indices[axis] = extent[axis] - 1;
        elements *= tile[axis] / step[axis];
        it.box[axis] = tile[axis];
        it.steps[axis] = step[axis];
        if (axis)
            it.strides[axis - 1] = stride[axis - 1];
    }
    unsigned row_size = tile[0] * tensor_element_size(it.type);
    VALID(row_size % 16 == 0 && (interleave ? rank >= 3 : !swizzle || row_size <= 16U << swizzle));
    VALID(elements * tensor_element_size(it.type) <=
          (size_t)sim_capability()->shared_size + sim_capability()->reserved_size);
    memcpy(memset(map, 0, sizeof *map), &it, sizeof it);
    return CUDA_SUCCESS;
}

API(cuTensorMapReplaceAddress, 12000, CUtensorMap *map, void *address)
{
    ENTER(NEEDS_CONTEXT);
    VALID(map && (uintptr_t)map % TENSOR_MAP_ALIGNMENT == 0 && address && (uintptr_t)address % 16 == 0);
    memcpy((char *)map + offsetof(struct tensor_map, address), &address, sizeof address);
    return CUDA_SUCCESS;
}
