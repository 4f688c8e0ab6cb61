/* What the 128 opaque bytes of a tensor map hold here. Kernels may start from zeros, and set one field at a time. */
#pragma once

#include <stdint.h>

enum { TENSOR_MAP_SIZE = 128, TENSOR_MAP_ALIGNMENT = 64, MAX_TENSOR_RANK = 5 };

/* In the order of tensormap.replace, which is not that of the driver's enumeration. */
enum tensor_type {
    TENSOR_U8,
    TENSOR_U16,
    TENSOR_U32,
    TENSOR_S32,
    TENSOR_U64,
    TENSOR_S64,
    TENSOR_F16,
    TENSOR_F32,
    TENSOR_F32_FTZ,
    TENSOR_F64,
    TENSOR_BF16,
    TENSOR_TF32,
    TENSOR_TF32_FTZ,
    TENSOR_TYPES
};

struct tensor_map {
    uint64_t address;
    uint64_t strides[MAX_TENSOR_RANK - 1];  /* in bytes, from the second dimension on */
    uint32_t last_indices[MAX_TENSOR_RANK]; /* the extents less one */
    uint16_t box[MAX_TENSOR_RANK];
    uint8_t steps[MAX_TENSOR_RANK];
    uint8_t last_dimension, type, interleave;
    uint8_t swizzle; /* 0 for none, or 1 to 3 for 32, 64 and 128 bytes */
    uint8_t fills_nan;
};

static inline unsigned tensor_element_size(enum tensor_type type)
{
    return type == TENSOR_U8                                                 ? 1
           : type == TENSOR_U16 || type == TENSOR_F16 || type == TENSOR_BF16 ? 2
           : type == TENSOR_U64 || type == TENSOR_S64 || type == TENSOR_F64  ? 8
                                                                             : 4;
}
