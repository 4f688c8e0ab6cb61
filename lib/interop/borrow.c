#include "interop/borrow.h"

gpuc_status gp_lend_buffer(struct gp_context *context, struct gp_borrowed_memory *borrowed, CUdeviceptr address,
                           size_t size, size_t pitch, size_t rows, bool read_only, gpuc_buffer *out)
{
    OWNED(struct gp_buffer) buffer = NULL;
    TRY(gp_buffer_view(borrowed, context, GPUC_MEMORY_DEVICE, address, size, &buffer));
    buffer->borrowed = borrowed;
    buffer->elastic = buffer->lent = buffer->imported = true;
    buffer->flags = read_only ? GPUC_MEMORY_READ_ONLY : 0;
    buffer->pitch = pitch;
    buffer->rows = rows;
    return gp_handle_publish(&buffer, &out->id);
}

gpuc_status gp_lend_array(struct gp_context *context, struct gp_borrowed_memory *borrowed, CUarray native,
                          CUmipmappedArray mipmapped, CUgraphicsResource image, bool read_only, gpuc_array *out)
{
    gpuc_array_desc shape;
    TRY(gp_shape_read(native, &shape));
    while (mipmapped && RAW(cuMipmappedArrayGetLevel, &(CUarray){NULL}, mipmapped, shape.levels) == CUDA_SUCCESS)
        shape.levels++;
    OWNED(struct gp_array) array = NULL;
    TRY(gp_array_new(borrowed, context, &shape, &array));
    array->resource.borrowed = borrowed;
    array->native = native;
    array->mipmapped = mipmapped;
    array->faces = shape.flags & GPUC_ARRAY_CUBE ? image : NULL;
    array->lent = true;
    array->read_only = read_only;
    return gp_handle_publish(&array, &out->id);
}

void gp_borrowed_give_back(struct gp_borrowed_memory *borrowed)
{
    if (!borrowed)
        return;
    borrowed->is_away = true;
    gp_unmap_count++;
}
