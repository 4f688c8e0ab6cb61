#include "memory/l2.h"

#include <gpuc/l2.h>

gpuc_status gp_l2_window(const struct gp_submission *work, gpuc_buffer handle, float hit_ratio,
                         CUaccessPolicyWindow *window)
{
    RESOLVE(buffer, buffer, handle);
    REQUIRE(hit_ratio >= 0 && hit_ratio <= 1, "hit_ratio is %g, and must be from 0 to 1", hit_ratio);
    TRY(gp_buffer_use(buffer, work, GP_READ, 0, 0, "L2 window"));
    int device = work->context->device, limit;
    size_t size = gp_buffer_size(buffer);
    TRY(gp_device_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE, &limit));
    CHECK(limit, GPUC_ERROR_NOT_SUPPORTED, "L2 windows need compute capability 8.0, which device %d lacks", device);
    REQUIRE(size <= (size_t)limit, "the buffer has %zu bytes, and a window can cover %d; slice it", size, limit);
    window->base_ptr = gp_as_pointer(buffer->address); /* field by field, as the padding is hashed */
    window->num_bytes = size;
    window->hitRatio = hit_ratio;
    window->hitProp = CU_ACCESS_PROPERTY_PERSISTING;
    window->missProp = CU_ACCESS_PROPERTY_STREAMING;
    return GPUC_OK;
}

gpuc_status gpuc_stream_set_l2_window(gpuc_stream handle, gpuc_buffer buffer, float hit_ratio)
{
    RESOLVE(stream, stream, handle);
    CUstreamAttrValue value = {0};
    if (buffer.id)
        TRY(gp_l2_window(GP_PLAIN_WORK(stream->context), buffer, hit_ratio, &value.accessPolicyWindow));
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_CAPTURABLE | GP_IN_CONTEXT | GP_NEEDS_STREAM_ITSELF, "set a window on"));
    TRY(gp_submit_reach(&work));
    return CU(cuStreamSetAttribute, work.native, CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW, &value);
}

gpuc_status gpuc_context_reset_l2(gpuc_context handle)
{
    RESOLVE(context, context, handle);
    IN_CONTEXT(context);
    return gp_driver_check(RAW_WITH(cuCtxResetPersistingL2Cache, ()), "cuCtxResetPersistingL2Cache");
}
