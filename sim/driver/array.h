#pragma once

#include "memory.h"

/* One level, laid out row after row in host memory. */
struct CUarray_st {
    struct object object;
    CUDA_ARRAY3D_DESCRIPTOR shape;
    char *bytes;
    size_t element, pitch, rows, size;
    CUarray planes[3]; /* of a planar one, which has no rows of its own */
};

enum { MAX_LEVELS = 32 };

struct CUmipmappedArray_st {
    struct object object;
    char *bytes;
    size_t size, charged;
    unsigned level_count;
    CUarray levels[MAX_LEVELS];
};

size_t sim_element_size(CUarray_format format, unsigned channels);

CUresult sim_destroy_mipmap(CUmipmappedArray mipmap);
CUarray sim_first_level(CUmipmappedArray mipmap);

/* Over the fd from the offset on, or with an fd of -1 in memory of its own. */
CUresult sim_new_mipmap(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels, int fd, size_t offset, size_t limit,
                        CUmipmappedArray *out);
