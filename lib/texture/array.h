#pragma once

#include "memory/resource.h"

#include <gpuc/array.h>

struct gp_array {
    struct gp_resource resource;
    gpuc_array_desc shape;      /* complete */
    CUarray native;             /* level 0 */
    CUmipmappedArray mipmapped; /* or null */
    CUgraphicsResource faces;   /* of a cube of OpenGL's, which the driver copies only face by face */
    uint32_t level;             /* in its mipmap */
    bool owned;
    bool lent; /* its handle is another object's to destroy */
    bool read_only;
};

enum { GP_ARRAY_FLAGS = GPUC_ARRAY_SURFACE | GPUC_ARRAY_CUBE | GPUC_ARRAY_GATHER | GPUC_ARRAY_VIDEO };

/* format.c */

struct gp_format_traits {
    uint32_t format; /* 0 for a plain array */
    const char *name;
    uint32_t channels, planes;
    uint32_t element_size; /* in bytes, as copies count; 0 if it has planes */
    uint32_t block;        /* the texels of an element, in width and in height */
    bool is_video, is_srgb;
    int driver;
};

const struct gp_format_traits *gp_format_of(const gpuc_array_desc *shape);

/* In bytes, as copies count. 0 for a planar array. */
size_t gp_element_size(const gpuc_array_desc *shape);

static inline bool gp_is_planar(const gpuc_array_desc *shape)
{
    return gp_format_of(shape)->planes;
}

gpuc_status gp_require_single_plane(const gpuc_array_desc *shape, const char *role);

/* These check a type and channels, or a desc's format in their place, and fill in the channels. */
gpuc_status gp_element_check(uint32_t type, uint32_t *channels, CUarray_format *format);
gpuc_status gp_format_check(gpuc_array_desc *shape, CUarray_format *format);

/* Sets the type or the format. */
gpuc_status gp_format_read(CUarray_format format, gpuc_array_desc *shape);

/* shape.c */

/* Checks a desc against the device, fills in its defaults, and gives the driver's form. */
gpuc_status gp_shape_check(int device, gpuc_array_desc *shape, CUDA_ARRAY3D_DESCRIPTOR *native);

/* Asks the driver what an array of its making is like. */
gpuc_status gp_shape_read(CUarray array, gpuc_array_desc *shape);

/* A row in bytes, the rows, and the slices, layers or faces. */
void gp_shape_extent(const gpuc_array_desc *shape, uint64_t extent[3]);

/* The attribute is the alignment. */
gpuc_status gp_require_aligned(int device, CUdevice_attribute attribute, const char *what, size_t value);

/* array.c */

/* An array with no memory yet. `parent` is the context, or keeps it alive. */
gpuc_status gp_array_new(void *parent, struct gp_context *context, const gpuc_array_desc *shape, struct gp_array **out);

/* For an array that a call is about to use, on its own context. */
gpuc_status gp_array_check(const struct gp_array *array, const char *role);
