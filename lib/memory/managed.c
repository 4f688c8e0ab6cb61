/* Hints about managed memory. */
#include "memory/buffer.h"

#include <gpuc/host.h>

_Static_assert(GPUC_HOST == CU_DEVICE_CPU, "passed to the driver as it is");
_Static_assert((int)GPUC_ADVICE_READ_MOSTLY == CU_MEM_ADVISE_SET_READ_MOSTLY &&
                   (int)GPUC_ADVICE_UNSET_ACCESSED_BY == CU_MEM_ADVISE_UNSET_ACCESSED_BY,
               "passed to the driver as it is");

static gpuc_status check_managed(struct gp_buffer *buffer, struct gp_context *context, size_t offset, size_t size,
                                 int device)
{
    REQUIRE(buffer->kind == GPUC_MEMORY_MANAGED, "the buffer is %s, not GPUC_MEMORY_MANAGED",
            gp_kind_name(buffer->kind));
    TRY(gp_buffer_use(buffer, GP_PLAIN_WORK(context), GP_READ, offset, size, "buffer"));
    return device == GPUC_HOST ? GPUC_OK : gp_device_check(device);
}

gpuc_status gpuc_buffer_prefetch(gpuc_stream stream_handle, gpuc_buffer handle, size_t offset, size_t size, int device)
{
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(buffer, buffer, handle);
    TRY(check_managed(buffer, stream->context, offset, size, device));
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_IN_CONTEXT, "prefetch on"));
    TRY(gp_submit_prepare(&work));
    if (size)
        TRY_CU_EXPLAINED(cuMemPrefetchAsync, (buffer->address + offset, size, device, work.native),
                         CUDA_ERROR_INVALID_DEVICE, GPUC_ERROR_NOT_SUPPORTED,
                         "prefetching needs devices with concurrent managed access");
    return GPUC_OK;
}

gpuc_status gpuc_buffer_advise(gpuc_buffer handle, size_t offset, size_t size, gpuc_advice advice, int device)
{
    RESOLVE(buffer, buffer, handle);
    REQUIRE(advice >= GPUC_ADVICE_READ_MOSTLY && advice <= GPUC_ADVICE_UNSET_ACCESSED_BY, "%d is not a gpuc_advice",
            advice);
    TRY(check_managed(buffer, buffer->context, offset, size, device));
    IN_CONTEXT(buffer->context);
    return size ? CU(cuMemAdvise, buffer->address + offset, size, (CUmem_advise)advice, device) : GPUC_OK;
}

gpuc_status gpuc_buffer_attach(gpuc_stream stream_handle, gpuc_buffer handle, gpuc_attachment attachment)
{
    static const unsigned flags[] = {
        [GPUC_ATTACH_STREAM] = CU_MEM_ATTACH_SINGLE,
        [GPUC_ATTACH_HOST] = CU_MEM_ATTACH_HOST,
        [GPUC_ATTACH_GLOBAL] = CU_MEM_ATTACH_GLOBAL,
    };
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(buffer, buffer, handle);
    TRY(check_managed(buffer, stream->context, 0, 0, GPUC_HOST));
    REQUIRE((size_t)attachment < GP_COUNT(flags), "%d is not a gpuc_attachment", attachment);
    REQUIRE(attachment != GPUC_ATTACH_STREAM || stream->kind != GPUC_STREAM_LEGACY,
            "memory cannot be attached to the legacy stream");
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_IN_CONTEXT | GP_NEEDS_STREAM_ITSELF, "attach memory to"));
    TRY(gp_submit_prepare(&work));
    TRY_CU_EXPLAINED(cuStreamAttachMemAsync, (work.native, buffer->address, gp_buffer_size(buffer), flags[attachment]),
                     CUDA_ERROR_INVALID_VALUE, GPUC_ERROR_INVALID_ARGUMENT,
                     "only a whole allocation can be attached, not a part of one");
    return GPUC_OK;
}
