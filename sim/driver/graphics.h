#pragma once

#include "driver/graphics_types.h"
#include "sim.h"

struct CUgraphicsResource_st {
    struct object object;
    CUdeviceptr address;
    CUmipmappedArray mipmap;
    struct gp_egl_frame frame; /* of EGL's */
    bool is_mapped;
};
