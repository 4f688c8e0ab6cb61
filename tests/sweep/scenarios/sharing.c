#include "sweep/scenarios/scenario.h"

#include <stdio.h>

SCENARIO(descriptors)
{
    remarks.allowed = GPUC_ERROR_PROTOCOL; /* a size that cannot be reserved is taken for a lie */
    NEW(buffer, buffer, context, 4, SHAREABLE);
    put_word(buffer, 0, 7);
    int pair[2];
    socket_pair(pair);
    gpuc_descriptor sent, received;
    gpuc_buffer_allow(buffer, GPUC_ALLOW_UNSHARING);
    gpuc_buffer_export(buffer, &sent);
    gpuc_socket_send(pair[0], &sent, "a", 1, 0);
    gpuc_descriptor_close(&sent);
    gpuc_socket_receive(pair[1], &(char){0}, &(size_t){1}, 0, &received);
    INFO(descriptor, info, &received);
    GET(buffer, imported, gpuc_buffer_import, context, &received);
    gpuc_descriptor_close(&received);
    MUST(get_word(imported, 0) == 7 && info.size == 4);
}

SCENARIO(sockets)
{
    remarks.allowed = GPUC_ERROR_PROTOCOL;
    char path[64];
    int listener, client, server;
    snprintf(path, sizeof path, "/tmp/gpuc-sweep-%d", getpid());
    gpuc_socket_listen(path, NULL, &listener);
    gpuc_socket_connect(path, NULL, 0, &client);
    gpuc_socket_accept(listener, NULL, 0, &server);
    MUST(unlink(path) == 0 && close(listener) == 0);
    later_close(client);
    later_close(server);
    NEW(pool, pool, context, GPUC_DESC(gpuc_pool_desc, .flags = GPUC_MEMORY_SHAREABLE));
    GET(buffer, buffer, gpuc_pool_alloc, stream, pool, 4);
    put_word(buffer, 0, 7);
    gpuc_buffer_send(client, buffer, NULL, 0, 0);
    FINAL;
    GET(buffer, received, gpuc_buffer_receive, server, context, NULL, NULL, 0);
    assert_int_equal(get_word(received, 0), 7);
}

SCENARIO(exported_events)
{
    int pair[2];
    socket_pair(pair);
    gpuc_descriptor descriptor;
    NEW(event, event, context, GPUC_DESC(gpuc_event_desc, .flags = GPUC_EVENT_SHAREABLE));
    gpuc_event_export(event, &descriptor);
    gpuc_event_send(pair[0], event, NULL, 0, 0);
    MUST(descriptor.size);
}

SCENARIO(objects_of_another_process)
{
    int pair[2];
    socket_pair(pair);
    GET(event, imported, gpuc_event_import, context, &foreign_event);
    GET(buffer, buffer, gpuc_buffer_import, context, &foreign_buffer);
    gpuc_socket_send(pair[0], &foreign_event, NULL, 0, 0);
    FINAL;
    GET(event, received, gpuc_event_receive, pair[1], context, NULL, NULL, 0);
    assert_int_equal(get_word(buffer, 0), 7);
}

SCENARIO(channels)
{
    remarks.allowed = GPUC_ERROR_PROTOCOL;
    int pair[2];
    socket_pair(pair);
    gpuc_slot slot = {.struct_size = sizeof slot};
    NEW(channel, producer, stream, pair[0], 4, GPUC_DESC(gpuc_channel_desc, .slot_count = 1), 0);
    FINAL;
    GET(channel, consumer, gpuc_channel_open, stream, pair[1], 0);
    for (uint64_t index = 0; index < 2; index++) {
        gpuc_channel_acquire(producer, 0, &slot);
        gpuc_channel_publish(producer, 4, &index, sizeof index);
        gpuc_channel_acquire(consumer, 0, &slot);
        MUST(slot.index == index && *(const uint64_t *)slot.header == index);
        gpuc_channel_release(consumer);
    }
    gpuc_channel_finish(producer);
    INFO(channel, info, consumer);
    assert_int_equal(info.whole, 2);
}
