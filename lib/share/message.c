/* Sending and receiving in one call. */
#include "core/context.h"
#include "share/wire.h"

#include <fcntl.h>
#include <gpuc/socket.h>

static gpuc_status check_descriptor(const gpuc_descriptor *descriptor)
{
    struct gp_share_header header;
    size_t pieces_size;
    return gp_descriptor_parse(descriptor, &header, &pieces_size);
}

gpuc_status gpuc_socket_send(int socket, const gpuc_descriptor *descriptor, const void *data, size_t size,
                             int timeout_ms)
{
    if (descriptor && !descriptor->size && !descriptor->fd_count)
        descriptor = NULL;
    if (descriptor)
        TRY(check_descriptor(descriptor));
    for (uint32_t i = 0; descriptor && i < descriptor->fd_count; i++)
        REQUIRE(fcntl(descriptor->fds[i], F_GETFD) >= 0, "fd %d of the descriptor is not open", descriptor->fds[i]);
    return gp_wire_send(socket, GP_FRAME_PLAIN, descriptor, data, size, timeout_ms);
}

gpuc_status gpuc_socket_receive(int socket, void *data, size_t *size, int timeout_ms, gpuc_descriptor *out)
{
    if (out)
        gp_descriptor_clear(out);
    AUTO_DESCRIPTOR(descriptor);
    TRY(gp_wire_receive(socket, out ? GP_EXPECT_EITHER : GP_EXPECT_BYTES, data, size, timeout_ms, &descriptor));
    if (!out || (!descriptor.size && !descriptor.fd_count))
        return GPUC_OK;
    TRY(check_descriptor(&descriptor));
    *out = descriptor;
    gp_descriptor_clear(&descriptor);
    return GPUC_OK;
}

gpuc_status gpuc_buffer_send(int socket, gpuc_buffer buffer, const void *data, size_t size, int timeout_ms)
{
    AUTO_DESCRIPTOR(descriptor);
    TRY(gpuc_buffer_export(buffer, &descriptor));
    return gp_wire_send(socket, GP_FRAME_PLAIN, &descriptor, data, size, timeout_ms);
}

gpuc_status gpuc_event_send(int socket, gpuc_event event, const void *data, size_t size, int timeout_ms)
{
    AUTO_DESCRIPTOR(descriptor);
    TRY(gpuc_event_export(event, &descriptor));
    return gp_wire_send(socket, GP_FRAME_PLAIN, &descriptor, data, size, timeout_ms);
}

/* The context is checked first, so that a mistake in it does not cost the message. */
static gpuc_status receive_object(int socket, gpuc_context handle, void *data, size_t *size, int timeout_ms,
                                  gpuc_descriptor *descriptor)
{
    RESOLVE(context, context, handle);
    TRY(gp_context_check(context));
    return gp_wire_receive(socket, GP_EXPECT_OBJECT, data, size, timeout_ms, descriptor);
}

gpuc_status gpuc_buffer_receive(int socket, gpuc_context context, void *data, size_t *size, int timeout_ms,
                                gpuc_buffer *out)
{
    OUTPUT(out);
    AUTO_DESCRIPTOR(descriptor);
    TRY(receive_object(socket, context, data, size, timeout_ms, &descriptor));
    return gpuc_buffer_import(context, &descriptor, out);
}

gpuc_status gpuc_event_receive(int socket, gpuc_context context, void *data, size_t *size, int timeout_ms,
                               gpuc_event *out)
{
    OUTPUT(out);
    AUTO_DESCRIPTOR(descriptor);
    TRY(receive_object(socket, context, data, size, timeout_ms, &descriptor));
    return gpuc_event_import(context, &descriptor, out);
}
