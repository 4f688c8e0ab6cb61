/* Fills where the driver needs help: with 2-byte patterns in graphs that change, and across pieces of host memory. */
#include "support/gpu.h"

enum { FILLS = 3, ROOM = 8192, SIZE = FILLS * ROOM, ROUNDS = 14 };

struct fill {
    size_t offset, size;
    uint16_t pattern;
};

static gpuc_buffer buffer;
static struct fill fills[FILLS];
static uint64_t seed = 1;

/* In every other round or so. True if it did. */
static bool change_fills(int round)
{
    if (round && pick(&seed, 2))
        return false;
    for (size_t i = 0; i < FILLS; i++)
        fills[i] = (struct fill){i * ROOM + 2 * pick(&seed, 3), 2 + 2 * pick(&seed, pick(&seed, 2) ? 60 : 3000),
                                 pick(&seed, 65536)};
    return true;
}

#define FILL_ARGS(i) buffer, fills[i].offset, fills[i].size, &fills[i].pattern, 2

static void clear(void)
{
    OK(gpuc_buffer_fill(stream, buffer, 0, SIZE, "", 1));
}

static void expect_fills(void)
{
    static uint16_t seen[SIZE / 2], wanted[SIZE / 2];
    memset(wanted, 0, SIZE);
    for (const struct fill *it = fills; it < fills + FILLS; it++)
        for (size_t i = 0; i < it->size / 2; i++)
            wanted[it->offset / 2 + i] = it->pattern;
    OK(gpuc_buffer_read(stream, buffer, 0, seen, SIZE));
    OK(gpuc_stream_sync(stream));
    MUST(memcmp(seen, wanted, SIZE) == 0);
}

static void in_a_batch(void)
{
    NEW(stream, own, context, NULL);
    gpuc_stream outer = stream;
    stream = own;
    bool are_aligned = pick(&seed, 2);
    for (int round = 0; round < ROUNDS; round++) {
        change_fills(round);
        OK(gpuc_batch_begin(stream));
        clear();
        for (int i = 0; i < FILLS; i++) {
            fills[i].offset -= are_aligned ? fills[i].offset % 4 : 0;
            fills[i].size += are_aligned ? fills[i].size % 4 : 0;
            OK(gpuc_buffer_fill(stream, FILL_ARGS(i)));
        }
        OK(gpuc_batch_end(stream));
        expect_fills();
    }
    INFO(batch, info, own);
    MUST(!are_aligned || (info.plain == 1 && info.hits > ROUNDS / 2));
    stream = outer;
}

static void by_setting_nodes(void)
{
    gpuc_node nodes[FILLS] = {0};
    change_fills(0);
    NEW(graph, graph, context, NULL);
    for (int i = 0; i < FILLS; i++)
        OK(gpuc_graph_add_fill(graph, nodes, i ? 1 : 0, FILL_ARGS(i), &nodes[i]));
    NEW(exec, exec, graph, NULL);
    for (int round = 1; round < ROUNDS; round++) {
        for (int i = change_fills(round) ? 0 : FILLS; i < FILLS; i++)
            OK(gpuc_exec_set_fill(exec, nodes[i], FILL_ARGS(i)));
        clear();
        OK(round % 3 ? GPUC_OK : gpuc_exec_upload(stream, exec));
        run_exec(exec);
        expect_fills();
    }
}

static enum { SIDE_BY_SIDE, CAPTURED, FORKED, FOREIGN, IN_A_CHILD, FORMS } form;

static gpuc_graph make_graph(void)
{
    if (form == SIDE_BY_SIDE || form == IN_A_CHILD) {
        NEW(graph, graph, context, NULL);
        for (int i = 0; i < FILLS; i++) {
            NODE(node, fill, graph, NULL, 0, FILL_ARGS(i));
        }
        NEW(graph, parent, context, NULL);
        NODE(child, child, parent, NULL, 0, graph);
        return form == IN_A_CHILD ? parent : graph;
    }
    NEW(stream, side, context, NULL);
    NEW(event, event, context, NULL);
    OK(gpuc_capture_begin(stream));
    OK(gpuc_event_record(stream, event));
    OK(gpuc_stream_wait_event(side, event));
    for (int i = 0; i < FILLS; i++)
        if (form == FOREIGN)
            RAW(SUCCESS, cuMemsetD16Async(address_of(buffer) + fills[i].offset, fills[i].pattern, fills[i].size / 2,
                                          native_of(stream)));
        else
            OK(gpuc_buffer_fill(form == FORKED && i == 1 ? side : stream, FILL_ARGS(i)));
    OK(gpuc_event_record(side, event));
    OK(gpuc_stream_wait_event(stream, event));
    GET(graph, graph, gpuc_capture_end, stream);
    return graph;
}

static void by_updates(void)
{
    change_fills(0);
    NEW(exec, exec, make_graph(), NULL);
    for (int round = 1; round < ROUNDS; round++) {
        if (change_fills(round) || round % 2)
            OK(gpuc_exec_update(exec, make_graph()));
        clear();
        run_exec(exec);
        expect_fills();
    }
}

TEST(fills_with_two_bytes_stay_right_however_they_are_changed)
{
    NEW(buffer, own, context, SIZE, NULL);
    buffer = own;
    for (int trial = 0; trial < (sim ? 4 : 30); trial++) {
        run_and_clean_up(in_a_batch);
        run_and_clean_up(by_setting_nodes);
        for (form = 0; form < FORMS; form++)
            run_and_clean_up(by_updates);
    }
}

TEST(other_code_never_gets_to_run_such_a_fill_at_another_size)
{
    CUgraphExec native;
    NEW(buffer, own, context, SIZE, NULL);
    NEW(graph, graph, context, NULL);
    NEW(graph, longer, context, NULL);
    NODE(node, fill, graph, NULL, 0, own, 0, 88, "ab", 2);
    NODE(other, fill, longer, NULL, 0, own, 0, 5076, "ab", 2);
    NEW(exec, resized, graph, NULL);
    OK(gpuc_exec_update(resized, longer));
    FAILS(NOT_SUPPORTED, "changed its size", gpuc_exec_get_native(resized, &native));

    NEW(exec, given, graph, NULL);
    OK(gpuc_exec_get_native(given, &native));
    FAILS(NOT_SUPPORTED, "given out", gpuc_exec_update(given, longer));
    FAILS(NOT_SUPPORTED, "given out", gpuc_exec_set_fill(given, node, own, 0, 5076, "ab", 2));
    OK(gpuc_exec_set_fill(given, node, own, 90, 88, "cc", 2));
    for (int run = 0; run < 3; run++) {
        OK(gpuc_buffer_fill(stream, own, 0, SIZE, "", 1));
        RAW(SUCCESS, cuGraphLaunch(native, native_of(stream)));
        expect_bytes(own, 0, 90, 0);
        expect_bytes(own, 90, 88, 'c');
        expect_bytes(own, 178, SIZE - 178, 0);
    }
}

/* Three pieces, of which those in the mask are on the host. */
static gpuc_buffer pieces_of_range(unsigned on_host)
{
    NEW(range, range, context, 3 * GRANULE, NULL);
    for (int i = 0; i < 3; i++) {
        NEW(physical, physical, context, GRANULE,
            GPUC_DESC(gpuc_physical_desc, .kind = on_host >> i & 1 ? GPUC_MEMORY_HOST_VMM : GPUC_MEMORY_VMM));
        NEW(mapping, mapping, range, i * GRANULE, physical, NULL);
    }
    GET(buffer, slice, gpuc_range_slice, range, 0, 3 * GRANULE);
    return slice;
}

static void fill_in_every_way(gpuc_buffer pieces)
{
    enum { START = GRANULE - 8, LENGTH = GRANULE + 16 };
    uint8_t byte = 0;
    OK(gpuc_buffer_fill(stream, pieces, 0, 3 * GRANULE, &byte, 1));
    for (int i = 0; i < 12; i++) {
        uint32_t pattern = ++byte * 0x01010101U;
        OK(i < 3 ? GPUC_OK : i < 9 ? gpuc_batch_begin(stream) : gpuc_capture_begin(stream));
        OK(gpuc_buffer_fill(stream, pieces, START, LENGTH, &pattern, 1 << i % 3));
        OK(i >= 3 && i < 9 ? gpuc_batch_end(stream) : GPUC_OK);
        if (i >= 9) {
            GET(graph, graph, gpuc_capture_end, stream);
            NEW(exec, exec, graph, NULL);
            run_exec(exec);
        }
        expect_bytes(pieces, START, LENGTH, byte);
    }
    NEW(graph, graph, context, NULL);
    NODE(node, fill, graph, NULL, 0, pieces, START, LENGTH, "a", 1);
    NEW(exec, exec, graph, NULL);
    OK(gpuc_exec_set_enabled(exec, node, false));
    run_exec(exec);
    expect_bytes(pieces, START, LENGTH, byte);
    OK(gpuc_exec_set_enabled(exec, node, true));
    run_exec(exec);
    OK(gpuc_exec_set_fill(exec, node, pieces, START + 4, LENGTH - 8, "b", 1));
    run_exec(exec);
    expect_bytes(pieces, 0, START, 0);
    expect_bytes(pieces, START, 4, 'a');
    expect_bytes(pieces, START + 4, LENGTH - 8, 'b');
    expect_bytes(pieces, START + LENGTH - 4, 4, 'a');
    expect_bytes(pieces, START + LENGTH, 4, 0);
}

TEST(a_fill_crosses_pieces_on_the_host)
{
    NEW(buffer, grown, context, GRANULE, OF_KIND(HOST_VMM, .capacity = 3 * GRANULE));
    OK(gpuc_buffer_resize(grown, 2 * GRANULE));
    OK(gpuc_buffer_resize(grown, 3 * GRANULE));
    GET(buffer, wrapped, gpuc_buffer_wrap, context, address_of(grown), 3 * GRANULE);
    fill_in_every_way(grown);
    fill_in_every_way(wrapped);
    fill_in_every_way(pieces_of_range(7));

    NEW(graph, graph, context, NULL);
    NODE(node, fill, graph, NULL, 0, grown, GRANULE - 4, 8, "a", 1);
    NEW(exec, exec, graph, NULL);
    FAILS(INVALID_ARGUMENT, "lie in 3 pieces", gpuc_exec_set_fill(exec, node, grown, 0, 3 * GRANULE, "b", 1));
    OK(gpuc_exec_set_fill(exec, node, grown, 0, 4, "c", 1));
    run_exec(exec);
    expect_bytes(grown, 0, 4, 'c');
    expect_bytes(grown, GRANULE - 4, 8, 'b');
}

TEST(fills_and_copies_cross_from_the_host_to_the_device)
{
    gpuc_buffer mixed = pieces_of_range(2), other = pieces_of_range(5);
    NEW(staging, staging, context, GPUC_DESC(gpuc_staging_desc, .threads = 2));
    char *host = scratch(3 * GRANULE);
    fill_in_every_way(mixed);
    put_pattern(mixed, 4, 3 * GRANULE - 4, 5);
    OK(gpuc_buffer_copy(stream, other, 0, mixed, 4, 3 * GRANULE - 4));
    expect_pattern(other, 0, 3 * GRANULE - 4, 5);
    OK(gpuc_staging_read(stream, staging, mixed, 4, host, 3 * GRANULE - 4));
    MUST(has_pattern(host, 3 * GRANULE - 4, 5));
}

TEST(a_box_may_cross_pieces_only_of_one_place)
{
    gpuc_buffer mixed = pieces_of_range(3);
    char *host = scratch(2 * GRANULE);
    put_pattern(mixed, 0, 2 * GRANULE, 6);
    OK(gpuc_buffer_read_box(stream, mixed, host, 2 * GRANULE, BOX(.width = 4096, .height = 2 * GRANULE / 4096)));
    OK(gpuc_stream_sync(stream));
    MUST(has_pattern(host, 2 * GRANULE, 6));
    FAILS(NOT_SUPPORTED, "changing at offset 4194304",
          gpuc_buffer_write_box(stream, mixed, host, 8192,
                                BOX(.width = 4096, .height = 2, .to = {.y = 2 * GRANULE / 4096 - 1})));
}
