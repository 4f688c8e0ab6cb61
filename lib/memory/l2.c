#include "core/stream.h"
#include "memory/buffer.h"

#include <gpuc/l2.h>

static gpuc_status set_window(struct gp_stream *stream, CUaccessPolicyWindow window)
{
    IN_CONTEXT(stream->context);
    CUstreamAttrValue value = {.accessPolicyWindow = window};
    return CU(cuStreamSetAttribute, stream->native, CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW, &value);
}

gpuc_status gpuc_stream_set_l2_window(gpuc_stream stream_handle, gpuc_buffer handle, float hit_ratio)
{
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(buffer, buffer, handle);
    REQUIRE(hit_ratio >= 0 && hit_ratio <= 1, "hit_ratio is %g, and must be from 0 to 1", hit_ratio);
    int device = stream->context->device, limit;
    size_t size = gp_buffer_size(buffer);
    TRY(gp_device_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE, &limit));
    CHECK(limit, GPUC_ERROR_NOT_SUPPORTED, "L2 windows need compute capability 8.0, which device %d lacks", device);
    REQUIRE(size <= (size_t)limit, "the buffer has %zu bytes, and a window can cover %d; slice it", size, limit);
    return set_window(stream, (CUaccessPolicyWindow){gp_as_pointer(buffer->address), size, hit_ratio,
                                                     CU_ACCESS_PROPERTY_PERSISTING, CU_ACCESS_PROPERTY_STREAMING});
}

gpuc_status gpuc_stream_clear_l2_window(gpuc_stream handle)
{
    RESOLVE(stream, stream, handle);
    return set_window(stream, (CUaccessPolicyWindow){0});
}

gpuc_status gpuc_context_reset_l2(gpuc_context handle)
{
    RESOLVE(context, context, handle);
    IN_CONTEXT(context);
    return gp_driver_check(cu.cuCtxResetPersistingL2Cache(), "cuCtxResetPersistingL2Cache");
}
