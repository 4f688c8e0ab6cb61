/* Descriptors, and what another process sees through them. */
#include "support/gpu.h"

#include <fcntl.h>
#include <sys/resource.h>

enum {
    SIZE = 3 * 1024 * 1024,
    AT_LENGTH = 8,
    AT_SIZE = 16,
    AT_OFFSET = 24,
    AT_UUID = 32,
    AT_HANDLE = 48,
    AT_PIECES = 128
};

/* For each buffer: checks the pattern whose seed came with it, and answers with the next. */
ROLE(answers_patterns)
{
    for (;;) {
        uint64_t seed;
        gpuc_buffer buffer;
        gpuc_descriptor again;
        gpuc_status status = gpuc_buffer_receive(PEER, context, &seed, &(size_t){sizeof seed}, PATIENCE_MS, &buffer);
        if (status == GPUC_ERROR_PEER_GONE)
            return;
        OK(status);
        INFO(buffer, info, buffer);
        expect_pattern(buffer, 0, info.size, seed);
        put_pattern(buffer, 0, info.size, seed + 1);
        FAILS(NOT_SUPPORTED, "exported again", gpuc_buffer_export(buffer, &again));
        OK(gpuc_buffer_destroy(buffer));
        OK(gpuc_socket_send(PEER, NULL, &info.kind, sizeof info.kind, PATIENCE_MS));
    }
}

static void round_trip(struct child child, gpuc_buffer buffer, gpuc_share_kind mechanism)
{
    static uint64_t seed;
    gpuc_descriptor descriptor;
    uint32_t kind;
    INFO(buffer, own, buffer);
    OK(gpuc_buffer_export(buffer, &descriptor));
    INFO(descriptor, info, &descriptor);
    MUST(info.kind == mechanism && info.size == own.size);
    for (uint32_t i = 0; i < descriptor.fd_count; i++)
        assert_int_equal(fcntl(descriptor.fds[i], F_GETFD), FD_CLOEXEC);
    OK(gpuc_descriptor_close(&descriptor));

    put_pattern(buffer, 0, own.size, seed += 2);
    OK(gpuc_buffer_send(child.socket, buffer, &seed, sizeof seed, PATIENCE_MS));
    OK(gpuc_socket_receive(child.socket, &kind, &(size_t){sizeof kind}, PATIENCE_MS, NULL));
    assert_int_equal(kind, own.kind);
    expect_pattern(buffer, 0, own.size, seed + 1);
}

/* The whole, a slice, and a foreign pointer into it. */
static void share_three_ways(struct child child, gpuc_buffer buffer, gpuc_share_kind mechanism)
{
    GET(buffer, slice, gpuc_buffer_slice, buffer, GRANULE - 5, 777);
    GET(buffer, wrapper, gpuc_buffer_wrap, context, address_of(buffer) + GRANULE + 64, 1000);
    OK(gpuc_buffer_allow(slice, GPUC_ALLOW_EXPOSING_NEIGHBORS) ||
       gpuc_buffer_allow(wrapper, GPUC_ALLOW_EXPOSING_NEIGHBORS));
    round_trip(child, buffer, mechanism);
    round_trip(child, slice, mechanism);
    round_trip(child, wrapper, mechanism);
}

TEST(every_mechanism_shares_both_ways)
{
    struct child child = spawn("answers_patterns", NULL);
    NEW(buffer, plain, context, SIZE, NULL);
    share_three_ways(child, plain, GPUC_SHARE_LEGACY);
    for (uint32_t host = 0; host <= 1; host++) {
        NEW(buffer, elastic, context, 1,
            GPUC_DESC(gpuc_buffer_desc, .flags = GPUC_MEMORY_SHAREABLE,
                      .kind = host ? GPUC_MEMORY_HOST_VMM : GPUC_MEMORY_VMM, .capacity = 4 * GRANULE));
        OK(gpuc_buffer_resize(elastic, SIZE));
        share_three_ways(child, elastic, GPUC_SHARE_VMM);
        NEW(pool, pool, context,
            GPUC_DESC(gpuc_pool_desc, .flags = GPUC_MEMORY_SHAREABLE,
                      .kind = host ? GPUC_MEMORY_HOST_POOL : GPUC_MEMORY_POOL));
        GET(buffer, pooled, gpuc_pool_alloc, stream, pool, SIZE);
        share_three_ways(child, pooled, GPUC_SHARE_POOL);
    }
    close(child.socket);
    join((struct child){child.pid, -1});
}

TEST(more_pieces_than_one_sendmsg_takes)
{
    NEW(range, range, context, 261 * GRANULE, NULL);
    NEW(physical, physical, context, GRANULE, GPUC_DESC(gpuc_physical_desc, .flags = GPUC_MEMORY_SHAREABLE));
    for (size_t i = 0; i < 260; i++) {
        NEW(mapping, mapping, range, i * GRANULE, physical, NULL);
    }
    GET(buffer, all, gpuc_range_slice, range, 0, 260 * GRANULE);
    GET(buffer, beyond, gpuc_range_slice, range, 0, 261 * GRANULE);
    gpuc_descriptor descriptor;
    int pair[2];
    FAILS(OUT_OF_BOUNDS, "nothing is mapped", gpuc_buffer_export(beyond, &descriptor));
    socket_pair(pair);
    put_word(all, 0, 7);
    OK(gpuc_buffer_send(pair[0], all, NULL, 0, PATIENCE_MS));
    GET(buffer, imported, gpuc_buffer_receive, pair[1], context, NULL, NULL, PATIENCE_MS);
    assert_int_equal(get_word(imported, 259 * GRANULE), 7);
}

TEST(too_many_pieces_are_refused)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    size_t size = (GPUC_MAX_DESCRIPTOR_FDS + 1) * GRANULE;
    NEW(range, range, context, size, NULL);
    NEW(physical, physical, context, GRANULE, GPUC_DESC(gpuc_physical_desc, .flags = GPUC_MEMORY_SHAREABLE));
    for (size_t offset = 0; offset < size; offset += GRANULE) {
        NEW(mapping, mapping, range, offset, physical, NULL);
    }
    GET(buffer, all, gpuc_range_slice, range, 0, size);
    gpuc_descriptor descriptor;
    FAILS(LIMIT, "more than 1000 pieces", gpuc_buffer_export(all, &descriptor));
}

TEST(memory_that_cannot_be_shared_names_the_option)
{
    gpuc_descriptor descriptor;
    for (uint32_t *kind =
             (uint32_t[]){GPUC_MEMORY_VMM, GPUC_MEMORY_HOST_VMM, GPUC_MEMORY_PINNED, GPUC_MEMORY_MANAGED, 0};
         *kind; kind++) {
        NEW(buffer, buffer, context, 4, GPUC_DESC(gpuc_buffer_desc, .kind = *kind));
        FAILS(NOT_SUPPORTED, "GPUC_MEMORY_SHAREABLE", gpuc_buffer_export(buffer, &descriptor));
        MUST(!descriptor.size && !descriptor.fd_count);
    }
    NEW(pool, pool, context, NULL);
    GET(buffer, pooled, gpuc_pool_alloc, stream, pool, 4);
    FAILS(NOT_SUPPORTED, "pool was created without GPUC_MEMORY_SHAREABLE", gpuc_buffer_export(pooled, &descriptor));
    NEW(event, event, context, NULL);
    FAILS(NOT_SUPPORTED, "GPUC_EVENT_SHAREABLE", gpuc_event_export(event, &descriptor));
    FAILS(NOT_SUPPORTED, "GPUC_EVENT_SHAREABLE", gpuc_event_send(PEER, event, NULL, 0, 0));
    NEW(buffer, plain, context, GRANULE, NULL);
    gpuc_buffer imported;
    OK(gpuc_buffer_export(plain, &descriptor));
    FAILS(NOT_SUPPORTED, "process that exported it", gpuc_buffer_import(context, &descriptor, &imported));
    FAILS(NOT_SUPPORTED, "different PID namespaces",
          gpuc_error_peek()); /* the driver gives the same for an equal PID */
}

TEST(a_legacy_handle_exposes_no_neighbours_unasked)
{
    gpuc_descriptor descriptor;
    int pair[2];
    socket_pair(pair);
    NEW(buffer, small, context, 4, NULL);
    NEW(buffer, uneven, context, 3 * MIB, NULL);
    NEW(buffer, whole, context, 2 * GRANULE, NULL);
    GET(buffer, half, gpuc_buffer_slice, whole, 0, GRANULE);
    GET(buffer, wrapped_half, gpuc_buffer_wrap, context, address_of(whole) + GRANULE, GRANULE);
    GET(buffer, wrapped, gpuc_buffer_wrap, context, address_of(whole), 2 * GRANULE);
    OK(gpuc_buffer_export(whole, &descriptor) || gpuc_buffer_export(wrapped, &descriptor));
    for (const gpuc_buffer *it = (gpuc_buffer[]){small, uneven, half, wrapped_half, {0}}; it->id; it++) {
        FAILS(NOT_PERMITTED, "GPUC_ALLOW_EXPOSING_NEIGHBORS", gpuc_buffer_export(*it, &descriptor));
        FAILS(NOT_PERMITTED, "whole block", gpuc_buffer_send(pair[0], *it, NULL, 0, 0));
        MUST(!descriptor.size);
        OK(gpuc_buffer_allow(*it, GPUC_ALLOW_EXPOSING_NEIGHBORS) || gpuc_buffer_export(*it, &descriptor));
    }
}

TEST(a_sleep_or_shrink_parts_no_buffer_from_its_importers_unasked)
{
    for (int way = 0; way < 2; way++) {
        NEW(buffer, buffer, context, GRANULE,
            GPUC_DESC(gpuc_buffer_desc, .flags = GPUC_MEMORY_SHAREABLE, .capacity = 2 * GRANULE));
        OK(gpuc_buffer_sleep(buffer, GPUC_SLEEP_DROP) || gpuc_buffer_wake(buffer));
        GET(buffer, slice, gpuc_buffer_slice, buffer, 0, 4);
        gpuc_descriptor descriptor = {0};
        gpuc_external_desc external = {.struct_size = sizeof external};
        OK(way ? gpuc_buffer_export_external(slice, descriptor.fds, &external)
               : gpuc_buffer_export(slice, &descriptor));
        later_close(descriptor.fds[0]);
        put_word(buffer, 0, 7);
        OK(gpuc_buffer_resize(buffer, 2 * GRANULE) || gpuc_buffer_resize(buffer, 4)); /* that piece was not exported */
        FAILS(INVALID_STATE, "GPUC_ALLOW_UNSHARING", gpuc_buffer_sleep(buffer, GPUC_SLEEP_KEEP));
        FAILS(INVALID_STATE, "cannot shrink", gpuc_buffer_resize(buffer, 0));
        assert_int_equal(get_word(buffer, 0), 7);
        OK(gpuc_buffer_allow(buffer, GPUC_ALLOW_UNSHARING) || gpuc_buffer_sleep(buffer, GPUC_SLEEP_KEEP));
        OK(gpuc_buffer_allow(buffer, 0) || gpuc_buffer_wake(buffer) || gpuc_buffer_resize(buffer, 0));
    }
}

TEST(a_shared_piece_is_not_swapped_by_a_shrink)
{
    NEW(buffer, buffer, context, 2 * GRANULE, SHAREABLE);
    gpuc_descriptor descriptor;
    OK(gpuc_buffer_export(buffer, &descriptor));
    GET(buffer, imported, gpuc_buffer_import, context, &descriptor);
    OK(gpuc_descriptor_close(&descriptor));
    OK(gpuc_buffer_resize(buffer, 4));
    put_word(buffer, 0, 7);
    OK(gpuc_buffer_set_access(imported, 0, GPUC_ACCESS_READ));
    assert_int_equal(get_word(imported, 0), 7);
    FAILS(NOT_PERMITTED, "may not", gpuc_buffer_fill(stream, imported, 0, 4, "", 1));
    FAILS(INVALID_ARGUMENT, "imported", gpuc_buffer_resize(imported, 4));
}

static gpuc_status import_changed(const gpuc_descriptor *good, size_t at, uint64_t value, size_t size)
{
    gpuc_descriptor changed = *good;
    gpuc_buffer buffer;
    memcpy(changed.bytes + at, &value, size);
    return gpuc_buffer_import(context, &changed, &buffer);
}

TEST(the_layout_is_as_documented_and_lies_are_refused)
{
    NEW(buffer, buffer, context, SIZE, SHAREABLE);
    GET(buffer, slice, gpuc_buffer_slice, buffer, 0x0102, 0x0304);
    INFO(device, device, 0);
    gpuc_descriptor good, bad;
    OK(gpuc_buffer_export(slice, &good));
    uint8_t expected[136] = {
        'G', 'P', 'U', 'C', 1, 0, 1, 0, 136, 0, 0, 0, 1, [AT_SIZE] = 4, 3, [AT_OFFSET] = 2, 1, [AT_PIECES + 2] = 0x40};
    memcpy(expected + AT_UUID, device.uuid, 16);
    assert_int_equal(good.size, sizeof expected);
    assert_memory_equal(good.bytes, expected, sizeof expected);

    FAILS(PROTOCOL, "not a libgpuc descriptor", import_changed(&good, 0, 'g', 1));
    FAILS(PROTOCOL, "version 2", import_changed(&good, 4, 2, 2));
    FAILS(PROTOCOL, "kind 9", import_changed(&good, 6, 9, 2));
    FAILS(PROTOCOL, "claims 137", import_changed(&good, AT_LENGTH, 137, 4));
    FAILS(PROTOCOL, "its pieces have 4194304", import_changed(&good, AT_SIZE, 2 * GRANULE, 8));
    FAILS(PROTOCOL, "claims", import_changed(&good, AT_OFFSET, UINT64_MAX, 8));
    FAILS(PROTOCOL, "does not have the 2097152 bytes", import_changed(&good, AT_PIECES, GRANULE, 8));
    FAILS(PROTOCOL, "does not have the 6291456 bytes", import_changed(&good, AT_PIECES, 3 * GRANULE, 8));
    FAILS(PROTOCOL, "too many to map", import_changed(&good, AT_PIECES, MIB << 31, 8));
    FAILS(PROTOCOL, "reserved", import_changed(&good, 127, 1, 1));
    FAILS(NOT_FOUND, "GPU-00000000-", import_changed(&good, AT_UUID, 0, 8));
    for (bad = good, bad.size = 0; bad.size < good.size; bad.size++)
        FAILS(PROTOCOL, "bytes", gpuc_buffer_import(context, &bad, &slice));
    for (bad.fd_count = 0; bad.fd_count <= 2; bad.fd_count += 2)
        FAILS(PROTOCOL, "needs 1 fds", gpuc_buffer_import(context, &bad, &slice));
    bad = good;
    bad.fds[0] = STDERR_FILENO;
    FAILS(PROTOCOL, "not exported CUDA memory", gpuc_buffer_import(context, &bad, &slice));
    FAILS(PROTOCOL, "not an event", gpuc_event_import(context, &good, &(gpuc_event){0}));
    OK(gpuc_descriptor_close(&good));
}

ROLE(is_not_fooled)
{
    for (int mechanism = 0; mechanism < 2; mechanism++) {
        gpuc_descriptor good;
        OK(gpuc_socket_receive(PEER, NULL, NULL, PATIENCE_MS, &good));
        FAILS(PROTOCOL, "the memory has", import_changed(&good, AT_SIZE, 1024 * MIB, 8));
        gpuc_descriptor blank = good;
        memset(blank.bytes + AT_HANDLE, 0, 64);
        FAILS(PROTOCOL, "damaged", import_changed(&blank, 0, 0, 0));
        OK(gpuc_descriptor_close(&good));
    }
}

TEST(legacy_and_pool_descriptors_cannot_lie_either)
{
    struct child child = spawn("is_not_fooled", NULL);
    NEW(buffer, plain, context, SIZE, NULL);
    NEW(pool, pool, context, GPUC_DESC(gpuc_pool_desc, .flags = GPUC_MEMORY_SHAREABLE));
    GET(buffer, pooled, gpuc_pool_alloc, stream, pool, SIZE);
    OK(gpuc_stream_sync(stream));
    OK(gpuc_buffer_allow(plain, GPUC_ALLOW_EXPOSING_NEIGHBORS));
    OK(gpuc_buffer_send(child.socket, plain, NULL, 0, PATIENCE_MS));
    OK(gpuc_buffer_send(child.socket, pooled, NULL, 0, PATIENCE_MS));
    join(child);
}

ROLE(stores_late_and_lingers)
{
    NEW(buffer, buffer, context, 4, SHAREABLE);
    NEW(event, event, context, GPUC_DESC(gpuc_event_desc, .flags = GPUC_EVENT_SHAREABLE));
    gpuc_kernel store = kernel_named("probe", "probe_store_late");
    OK(gpuc_buffer_send(PEER, buffer, NULL, 0, PATIENCE_MS));
    OK(gpuc_event_send(PEER, event, NULL, 0, PATIENCE_MS));
    await_nudge(PEER);
    OK(gpuc_launch(stream, store, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer(buffer), gpuc_arg_u32(7), LATE)));
    OK(gpuc_event_record(stream, event));
    nudge(PEER);
    await_nudge(PEER);
}

TEST(an_event_orders_two_processes_and_vmm_memory_outlives_its_exporter)
{
    struct child child = spawn("stores_late_and_lingers", NULL);
    GET(buffer, buffer, gpuc_buffer_receive, child.socket, context, NULL, NULL, PATIENCE_MS);
    GET(event, event, gpuc_event_receive, child.socket, context, NULL, NULL, PATIENCE_MS);
    nudge(child.socket);
    await_nudge(child.socket);
    OK(gpuc_stream_wait_event(stream, event));
    assert_int_equal(get_word(buffer, 0), 7);
    OK(gpuc_event_destroy(event));
    kill_child(child);
    assert_int_equal(get_word(buffer, 0), 7);
}

enum { WARM_UP = 3, ROUNDS = 1000 };

ROLE(imports_and_destroys)
{
    int fds = 0;
    for (uint32_t round = 0; round < WARM_UP + ROUNDS; round++) {
        gpuc_buffer buffer;
        fds = round == WARM_UP ? count_fds() : fds;
        OK(gpuc_buffer_receive(PEER, context, NULL, NULL, PATIENCE_MS, &buffer));
        assert_int_equal(get_word(buffer, 0), round);
        OK(gpuc_buffer_destroy(buffer));
        nudge(PEER);
    }
    assert_int_equal(count_fds(), fds);
    await_nudge(PEER);
}

TEST(a_thousand_rounds_leave_fds_and_memory_unchanged)
{
    struct child child = spawn("imports_and_destroys", NULL);
    NEW(pool, pool, context, GPUC_DESC(gpuc_pool_desc, .flags = GPUC_MEMORY_SHAREABLE));
    size_t memory = 0;
    int fds = 0;
    for (uint32_t round = 0; round < WARM_UP + ROUNDS; round++) {
        if (round == WARM_UP) {
            memory = free_memory();
            fds = count_fds();
        }
        gpuc_buffer buffer;
        OK(round % 3 ? gpuc_buffer_create(context, SIZE, round % 3 == 1 ? SHAREABLE : NULL, &buffer)
                     : gpuc_pool_alloc(stream, pool, SIZE, &buffer));
        put_word(buffer, 0, round);
        OK(gpuc_buffer_allow(buffer, GPUC_ALLOW_EXPOSING_NEIGHBORS));
        OK(gpuc_buffer_send(child.socket, buffer, NULL, 0, PATIENCE_MS));
        await_nudge(child.socket);
        OK(gpuc_buffer_destroy(buffer));
    }
    assert_int_equal(count_fds(), fds);
    assert_int_equal(free_memory(), memory);
    nudge(child.socket);
    join(child);
}

TEST(a_descriptor_can_be_passed_on_unopened)
{
    int first[2], second[2];
    gpuc_descriptor descriptor;
    socket_pair(first);
    socket_pair(second);
    NEW(buffer, buffer, context, 4, SHAREABLE);
    put_word(buffer, 0, 7);
    OK(gpuc_buffer_send(first[0], buffer, NULL, 0, 0));
    OK(gpuc_socket_receive(first[1], NULL, NULL, 0, &descriptor));
    OK(gpuc_socket_send(second[0], &descriptor, NULL, 0, 0));
    gpuc_descriptor closed = descriptor;
    OK(gpuc_descriptor_close(&descriptor));
    FAILS(INVALID_ARGUMENT, "is not open", gpuc_socket_send(second[0], &closed, NULL, 0, 0));
    GET(buffer, imported, gpuc_buffer_receive, second[1], context, NULL, NULL, 0);
    assert_int_equal(get_word(imported, 0), 7);
}
