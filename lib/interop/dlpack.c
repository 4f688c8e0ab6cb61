#include "base/desc.h"
#include "base/type.h"
#include "core/wait_idle.h"
#include "memory/allocate.h"
#include "memory/pointer.h"

#include <dlpack/dlpack.h>
#include <gpuc/dlpack.h>

struct exported {
    DLManagedTensorVersioned tensor; /* its manager_ctx is the buffer */
    int64_t numbers[];               /* the shape, and then the strides */
};

struct imported {
    struct gp_buffer buffer;
    DLManagedTensorVersioned *tensor;
};

static gpuc_status check_dimensions(int64_t count, const int64_t *shape)
{
    REQUIRE(count >= 0 && (shape || !count), "the tensor has %lld dimensions, and %s shape", (long long)count,
            shape ? "a" : "no");
    CHECK(count <= GPUC_MAX_DLPACK_DIMENSIONS, GPUC_ERROR_LIMIT, "the tensor has %lld dimensions, and the limit is %d",
          (long long)count, GPUC_MAX_DLPACK_DIMENSIONS);
    return GPUC_OK;
}

/* The bytes from the first element to past the last. With no strides there are no gaps. */
static gpuc_status measure(const DLTensor *tensor, size_t element_bits, size_t *span)
{
    *span = 0;
    bool is_empty = false, overflows = false;
    size_t elements = 1, reach;
    for (int i = 0; i < tensor->ndim; i++) {
        REQUIRE(tensor->shape[i] >= 0, "shape[%d] is %lld", i, (long long)tensor->shape[i]);
        is_empty |= !tensor->shape[i];
    }
    for (int i = 0; i < tensor->ndim && !is_empty; i++) {
        int64_t stride = tensor->strides ? tensor->strides[i] : (int64_t)elements;
        CHECK(stride >= 0 || tensor->shape[i] == 1 || !tensor->strides, GPUC_ERROR_NOT_SUPPORTED,
              "strides[%d] is %lld, and a buffer cannot run backwards", i, (long long)stride);
        overflows |= __builtin_mul_overflow(tensor->shape[i] - 1, stride, &reach) ||
                     __builtin_add_overflow(elements, reach, &elements);
    }
    CHECK(!overflows && !__builtin_mul_overflow(elements, element_bits, &reach) && reach / 8 <= GP_MAX_SIZE,
          GPUC_ERROR_OUT_OF_BOUNDS, "the tensor is larger than any buffer");
    *span = is_empty ? 0 : (reach + 7) / 8;
    return GPUC_OK;
}

static DLDataType data_type(gpuc_type type)
{
    bool is_signed = type == GPUC_TYPE_I8 || type == GPUC_TYPE_I16 || type == GPUC_TYPE_I32 || type == GPUC_TYPE_I64;
    uint8_t code = type == GPUC_TYPE_BF16   ? kDLBfloat
                   : gp_type_is_float(type) ? kDLFloat
                   : is_signed              ? kDLInt
                                            : kDLUInt;
    return (DLDataType){code, 8 * gp_type_size(type), 1};
}

static DLDevice device_of(const struct gp_buffer *buffer)
{
    if (gp_kind_is_host(buffer->kind))
        return (DLDevice){kDLCUDAHost, 0};
    return buffer->kind == GPUC_MEMORY_MANAGED ? (DLDevice){kDLCUDAManaged, 0} : (DLDevice){kDLCUDA, buffer->device};
}

/* Where the driver is out of reach, the memory stays, and the log says why. */
static void delete_exported(DLManagedTensorVersioned *tensor)
{
    gp_mute_errors();
    if (gp_guard() == GPUC_OK)
        gp_release(tensor->manager_ctx);
    gp_unmute_errors();
    free(tensor);
}

gpuc_status gpuc_buffer_export_dlpack(gpuc_buffer handle, const gpuc_dlpack_desc *given, DLManagedTensorVersioned **out)
{
    OUTPUT(out);
    RESOLVE(buffer, buffer, handle);
    READ_DESC(gpuc_dlpack_desc, desc, given, GPUC_MEMORY_READ_ONLY);
    gpuc_type type = desc.type ? desc.type : GPUC_TYPE_U8;
    size_t element = gp_type_size(type), span;
    REQUIRE(element, "type %u is not a gpuc_type", desc.type);
    REQUIRE(buffer->address % element == 0, "the buffer starts at %#llx, which is not aligned to the type's %zu bytes",
            buffer->address, element);
    REQUIRE(!buffer->root->borrowed, "the buffer is lent by a graphics API, and could not be held; export a copy");
    REQUIRE(desc.shape || !desc.strides, "there are strides, and no shape");
    TRY(check_dimensions(desc.dimensions, desc.shape));

    int count = desc.shape ? (int)desc.dimensions : 1;
    AUTO_FREE struct exported *it = NULL;
    TRY(gp_allocate(1, sizeof *it + 2 * count * sizeof *it->numbers, &it));
    int64_t *shape = it->numbers, *strides = shape + count;
    int64_t dense = 1;
    for (int i = count - 1; i >= 0; i--) {
        shape[i] = desc.shape ? desc.shape[i] : (int64_t)(gp_buffer_size(buffer) / element);
        strides[i] = desc.strides ? desc.strides[i] : dense;
        CHECK(desc.strides || !__builtin_mul_overflow(dense, shape[i] + !shape[i], &dense), GPUC_ERROR_OUT_OF_BOUNDS,
              "the tensor is larger than any buffer");
    }
    DLTensor tensor = {NULL, device_of(buffer), count, data_type(type), shape, desc.strides ? strides : NULL, 0};
    TRY(measure(&tensor, 8 * element, &span));
    TRY(gp_buffer_use(buffer, GP_PLAIN_WORK(buffer->context), GP_READ, 0, span, "buffer"));
    tensor.strides = strides;
    if (span)
        tensor.data = buffer->pointer ? buffer->pointer : gp_as_pointer(buffer->address);
    it->tensor = (DLManagedTensorVersioned){
        .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
        .manager_ctx = gp_retain(buffer),
        .deleter = delete_exported,
        .flags = (desc.flags | buffer->flags) & GPUC_MEMORY_READ_ONLY ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
        .dl_tensor = tensor,
    };
    *out = &it->tensor;
    it = NULL;
    return GPUC_OK;
}

/* The owner's allocator may hand the memory out again at once. */
static void finalize_imported(void *object)
{
    struct imported *it = object;
    if (!it->tensor || !it->tensor->deleter)
        return;
    gp_devices_wait_idle(it->buffer.guests | GP_DEVICE_BIT(it->buffer.context->device));
    it->tensor->deleter(it->tensor);
}

static const struct gp_class imported_class = {GP_BUFFER, sizeof(struct imported), finalize_imported};

gpuc_status gpuc_buffer_import_dlpack(gpuc_context handle, DLManagedTensorVersioned *tensor, gpuc_buffer *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    REQUIRE_POINTER(tensor);
    CHECK(tensor->version.major == DLPACK_MAJOR_VERSION, GPUC_ERROR_NOT_SUPPORTED,
          "the tensor has DLPack version %u.%u, and libgpuc takes %d.x; is it an unversioned DLManagedTensor?",
          tensor->version.major, tensor->version.minor, DLPACK_MAJOR_VERSION);
    const DLTensor *inner = &tensor->dl_tensor;
    DLDeviceType device = inner->device.device_type;
    CHECK(device == kDLCUDA || device == kDLCUDAHost || device == kDLCUDAManaged || device == kDLCPU,
          GPUC_ERROR_NOT_SUPPORTED, "the tensor is on a device of type %d, which is not CUDA's", device);
    REQUIRE(inner->dtype.bits && inner->dtype.lanes, "the tensor's type has %u bits and %u lanes", inner->dtype.bits,
            inner->dtype.lanes);
    TRY(check_dimensions(inner->ndim, inner->shape));
    size_t bits = (size_t)inner->dtype.bits * inner->dtype.lanes, span;
    TRY(measure(inner, tensor->flags & DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED ? (bits + 7) / 8 * 8 : bits, &span));

    OWNED(struct imported) it = NULL;
    TRY(gp_buffer_new(&imported_class, context, context, GPUC_MEMORY_DEVICE, &it));
    if (span)
        TRY(gp_buffer_place_foreign(&it->buffer, (uintptr_t)inner->data + inner->byte_offset, span));
    it->buffer.flags |= tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY ? GPUC_MEMORY_READ_ONLY : 0;
    struct imported *published = it;
    TRY(gp_handle_publish(&it, &out->id));
    published->tensor = tensor;
    return GPUC_OK;
}
