/* Arrays: images and volumes in the device's own layout, which kernels reach through gpuc/texture.h. */
#ifndef GPUC_ARRAY_H
#define GPUC_ARRAY_H

#include <gpuc/box.h>

GPUC_BEGIN_DECLS

/* Bits of gpuc_array_desc.flags. */
enum {
    GPUC_ARRAY_SURFACE = 1 << 8,          /* kernels can write it, through a gpuc_surface */
    GPUC_ARRAY_CUBE = 1 << 9,             /* each layer is six square faces, in the order +x, -x, +y, -y, +z, -z */
    GPUC_ARRAY_GATHER = 1 << 10,          /* for tex2Dgather(); plain 2D arrays only */
    GPUC_ARRAY_COLOR_ATTACHMENT = 1 << 11 /* imports only: the other API renders to it */
};

/* A number of levels: as many as it takes to get down to one element. */
#define GPUC_ALL_LEVELS UINT32_MAX

typedef struct gpuc_array_desc {
    GPUC_STRUCT_SIZE(gpuc_array_desc);
    uint32_t flags;
    uint32_t type;                 /* of a channel: a gpuc_type of 8, 16 or 32 bits, but not BF16 */
    uint32_t channels;             /* in an element: 1, the default, 2 or 4 */
    uint32_t width, height, depth; /* in elements. With no depth it is 2D, and with no height either, 1D */
    uint32_t layers;               /* of a 1D, 2D or cube array. Default: not layered */
    uint32_t levels;               /* of a mipmap, each half the size of the one before. Default: 1 */
    uint32_t reserved;             /* 0 */
} gpuc_array_desc;

/* The contents are undefined. The array is for the streams and kernels of this context. */
GPUC_API gpuc_status gpuc_array_create(gpuc_context context, const gpuc_array_desc *desc, gpuc_array *array);

/* Once no level, texture, surface or graph holds it, waits for the context's work and frees the memory. */
GPUC_API gpuc_status gpuc_array_destroy(gpuc_array array);

/* With the channels and levels filled in. Less GPUC_ARRAY_COLOR_ATTACHMENT, it would create an array like this one. */
GPUC_API gpuc_status gpuc_array_get_desc(gpuc_array array, gpuc_array_desc *desc);

/* One level of a mipmap, as an array to be destroyed like any other. For copies and surfaces, a mipmap means level 0.
 */
GPUC_API gpuc_status gpuc_array_create_from_level(gpuc_array array, uint32_t level, gpuc_array *view);

/*
 * Queue copies like those of gpuc/box.h: widths and x are in bytes, here of whole elements, and z counts slices, layers
 * or faces. An array's side has no pitch or rows. With no desc, or no width, height and depth, all of the array is
 * copied, or of the source if both are arrays.
 */
GPUC_API gpuc_status gpuc_array_write(gpuc_stream stream, gpuc_array array, const void *data, size_t data_size,
                                      const gpuc_box_desc *desc);
GPUC_API gpuc_status gpuc_array_read(gpuc_stream stream, gpuc_array array, void *data, size_t data_size,
                                     const gpuc_box_desc *desc);
GPUC_API gpuc_status gpuc_array_copy(gpuc_stream stream, gpuc_array to, gpuc_array from, const gpuc_box_desc *desc);
GPUC_API gpuc_status gpuc_array_copy_from_buffer(gpuc_stream stream, gpuc_array to, gpuc_buffer from,
                                                 const gpuc_box_desc *desc);
GPUC_API gpuc_status gpuc_array_copy_to_buffer(gpuc_stream stream, gpuc_buffer to, gpuc_array from,
                                               const gpuc_box_desc *desc);

GPUC_END_DECLS

#endif
