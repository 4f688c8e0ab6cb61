/*
 * Random programs leave the same bytes in a batch as without one. A round's calls come from one of a few seeds, so that
 * shapes come back, and their arguments from another, so that all that may change does. Several rounds are in flight.
 * Most launches are marked, and the buffers of one kind are two mappings of the same memory. Some calls are foreign:
 * their work changes with their keys, and they may copy pageable memory, call libgpuc, or take a lock that a second
 * thread holds while it uses the same stream.
 */
#include "support/gpu.h"
#include "support/thread.h"

#include <pthread.h>
#include <stdio.h>

enum { KINDS = 5, ALIASED = 4, EACH = 2, WORD_COUNT = 600, SIZE = 4 * WORD_COUNT, ROUNDS = 150, MAX_CALLS = 70 };

struct world {
    gpuc_stream stream, side;
    gpuc_event event;
    gpuc_pool pool;
    gpuc_range ring;
    gpuc_buffer buffers[KINDS][EACH];
    uint32_t seen[ROUNDS * MAX_CALLS], *next_seen;
    uint8_t end[KINDS][EACH][SIZE];
    gpuc_batch_info info;
    int forked_rounds;
};

static const uint32_t kinds[KINDS] = {GPUC_MEMORY_DEVICE, GPUC_MEMORY_VMM, GPUC_MEMORY_PINNED, GPUC_MEMORY_POOL, 0};
static gpuc_kernel mix, step, dependent;
static CUfunction native_step;
static bool has_programmatic;

static void renew(struct world *world, int kind, int which, uint64_t seed)
{
    gpuc_buffer *buffer = &world->buffers[kind][which];
    if (kind == ALIASED) { /* the second is a wrapper, which begins in the middle of the first */
        OK(gpuc_buffer_destroy(*buffer));
        INFO(range, range, world->ring);
        OK(which ? gpuc_buffer_wrap(context, range.address + GRANULE + SIZE / 2, SIZE, buffer)
                 : gpuc_range_slice(world->ring, 0, SIZE, buffer));
    } else if (kinds[kind] == GPUC_MEMORY_POOL) {
        OK(gpuc_pool_free(world->stream, *buffer));
        OK(gpuc_pool_alloc(world->stream, world->pool, SIZE, buffer));
    } else {
        OK(gpuc_buffer_destroy(*buffer));
        OK(gpuc_buffer_create(context, SIZE, GPUC_DESC(gpuc_buffer_desc, .kind = kinds[kind]), buffer));
    }
    OK(gpuc_buffer_fill(world->stream, *buffer, 0, SIZE, &seed, 4));
}

/* Calls that a batch does not record. */
static void interrupt(struct world *world, gpuc_buffer buffer, size_t what, uint64_t *values)
{
    uint32_t word = pick(values, UINT32_MAX);
    gpuc_buffer elastic = world->buffers[1][word % EACH];
    switch (what) {
    case 0:
        OK(gpuc_buffer_write(world->stream, buffer, 4 * (word % WORD_COUNT), memcpy(world->next_seen++, &word, 4), 4));
        break;
    case 1:
        OK(gpuc_buffer_read(world->stream, buffer, 0, world->next_seen++, 4));
        break;
    case 2:
        OK(gpuc_stream_write_value32(world->stream, world->buffers[word % 3][0], 0, word));
        break;
    case 3:
        OK(gpuc_event_record(world->stream, world->event));
        OK(gpuc_stream_wait_event(world->side, world->event));
        OK(gpuc_launch(world->side, step, STEP_ARGS(buffer, word)));
        OK(gpuc_event_record(world->side, world->event));
        OK(gpuc_stream_wait_event(world->stream, world->event));
        break;
    case 4:
        OK(gpuc_launch(world->stream, step, SHAPE(.grid = {1}, .block = {1}, .priority = -1),
                       GPUC_ARGS(gpuc_arg_buffer(buffer), gpuc_arg_u32(word))));
        break;
    case 5:
        OK(gpuc_buffer_sleep(elastic, GPUC_SLEEP_KEEP));
        OK(gpuc_buffer_wake(elastic));
        break;
    default:
        renew(world, (int)(word / EACH % KINDS), (int)(word % EACH), word);
    }
}

static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

/* It is its own key. */
struct foreign_step {
    CUdeviceptr word;
    uint64_t value, manner;
    gpuc_stream stream;
    gpuc_buffer buffer; /* with the word at `offset` */
    size_t offset;
};

static int queue_step(CUstream native, void *data)
{
    struct foreign_step *it = data;
    uint32_t on_stack = it->value;
    int result = 0;
    pthread_mutex_lock(&library_lock);
    if (it->manner == 0)
        result = raw.cuMemcpyAsync(it->word, (uintptr_t)&on_stack, 4, native);
    else if (it->manner == 1)
        result = gpuc_launch(it->stream, step, ONE_THREAD,
                             GPUC_ARGS(gpuc_arg_writes(it->buffer, it->offset, 4), gpuc_arg_u32(3)));
    else if (it->manner == 2 && it->value % 3 == 0)
        result = raw.cuMemsetD32Async(it->word, it->value, 1, native);
    for (uint64_t left = it->manner == 3 ? it->value % 3 : 1; left && !result; left--)
        result = raw.cuLaunchKernel(native_step, 1, 1, 1, 1, 1, 1, 0, native, (void *[]){&it->word, &it->value}, NULL);
    pthread_mutex_unlock(&library_lock);
    return result;
}

struct neighbour {
    gpuc_stream stream;
    gpuc_event earlier;
    gpuc_buffer word;
    uint32_t expected;
    _Atomic bool stops;
};

static gpuc_status use_stream_with_lock(void *data)
{
    struct neighbour *it = data;
    for (uint32_t i = 0; i < 10 * ROUNDS && !it->stops; i++) {
        pthread_mutex_lock(&library_lock);
        usleep(50);
        OK(gpuc_event_sync(it->earlier));
        OK(gpuc_launch(it->stream, step, STEP_ARGS(it->word, i)));
        it->expected = STEPPED(it->expected, i);
        pthread_mutex_unlock(&library_lock);
        usleep(200);
    }
    return GPUC_OK;
}

/* Where it works follows from the shape, or one time in eight moves, so that the graph's edges may no longer do. */
static void marked_call(struct world *world, uint64_t *shape, uint64_t *values)
{
    size_t what = pick(shape, 8), count = 1 + pick(shape, 40), to_at = 4 * pick(shape, 250),
           from_at = 4 * pick(shape, 250);
    gpuc_buffer to = world->buffers[pick(shape, KINDS)][0], from = world->buffers[pick(shape, KINDS)][1];
    uint32_t value = pick(values, UINT32_MAX);
    if (pick(shape, 2)) { /* then the two may be one memory, but their bytes are apart */
        gpuc_buffer first = to;
        to = from;
        from = first;
    }
    size_t moved = what && value % 8 == 0 ? 4 * pick(values, 250) : to_at;
    gpuc_arg word = gpuc_arg_writes(to, moved % 64 + (to.id == world->buffers[ALIASED][0].id ? SIZE / 2 : 0), 4);
    struct foreign_step job = {
        address_of(to) + to_at % 64, count + value % 2, pick(shape, 24), world->stream, to, to_at % 64};
    if (what == 0)
        OK(gpuc_launch_foreign(world->stream, queue_step, &job,
                               GPUC_DESC(gpuc_foreign_desc, .flags = count % 2, .key = &job, .key_size = sizeof job,
                                         .marks = GPUC_ARGS(gpuc_arg_writes(to, to_at % 64, 4)))));
    else if (what < 4)
        OK(gpuc_launch(
            world->stream, what == 1 ? step : dependent,
            SHAPE(.flags = what > 1 && has_programmatic ? GPUC_LAUNCH_PROGRAMMATIC : 0, .grid = {1}, .block = {1}),
            GPUC_ARGS(word, gpuc_arg_u32(value))));
    else
        OK(gpuc_launch(world->stream, mix, SHAPE(.grid = {1}, .block = {64}),
                       GPUC_ARGS(gpuc_arg_writes(to, moved, 4 * count), gpuc_arg_reads(from, from_at, 4 * count),
                                 gpuc_arg_u32(count), gpuc_arg_u64(value))));
}

static void call(struct world *world, uint64_t *shape, uint64_t *values)
{
    size_t what = pick(shape, 39) / 2, which = pick(values, EACH);
    gpuc_buffer to = world->buffers[pick(shape, KINDS)][which], from = world->buffers[pick(shape, ALIASED)][!which];
    uint32_t count = 1 + pick(values, WORD_COUNT), grid = 1 + pick(values, 8), block = 1 + pick(values, 128);
    uint64_t salt = pick(values, UINT32_MAX) * 0x100000001U;
    size_t to_offset = pick(values, SIZE - count), from_offset = pick(values, SIZE - count);
    if (what < 8) {
        OK(gpuc_launch(
            world->stream, mix,
            SHAPE(.grid = {grid}, .block = {block}, .shared_size = 16 * (count % 3),
                  .flags = what ? 0 : GPUC_LAUNCH_COOPERATIVE),
            GPUC_ARGS(gpuc_arg_buffer(to), gpuc_arg_buffer(from), gpuc_arg_u32(count), gpuc_arg_bytes(&salt, 8))));
    } else if (what < 11) {
        OK(gpuc_launch(world->stream, step, ONE_THREAD,
                       GPUC_ARGS(gpuc_arg_buffer_at(to, count & 4), gpuc_arg_u32(count % 2))));
    } else if (what < 14) {
        OK(gpuc_buffer_copy(world->stream, to, to_offset, from, from_offset, count));
    } else if (what < 16) { /* the same bytes every round, in buffers that may be new */
        OK(gpuc_buffer_copy(world->stream, world->buffers[pick(shape, KINDS)][0], 0, world->buffers[what % 2][1], 64,
                            64));
    } else if (what < 19) {
        size_t pattern_size = (size_t)1 << (what - 16);
        OK(gpuc_buffer_fill(world->stream, to, to_offset & ~3U, pattern_size * (1 + count / 8), &salt, pattern_size));
    } else {
        interrupt(world, to, pick(shape, 8), values);
    }
}

static struct world *play(uint64_t seed, bool batched, bool has_neighbour)
{
    NEW(stream, own, context, NULL);
    NEW(stream, side, context, NULL);
    NEW(event, event, context, NULL);
    NEW(pool, pool, context, NULL);
    NEW(range, ring, context, 2 * GRANULE, NULL);
    NEW(physical, physical, context, GRANULE, NULL);
    NEW(mapping, low, ring, 0, physical, NULL);
    NEW(mapping, high, ring, GRANULE, physical, NULL);
    struct world *world = scratch(sizeof *world);
    *world =
        (struct world){own, side, event, pool, ring, .next_seen = world->seen, .info.struct_size = sizeof world->info};
    for (int i = 0; i < KINDS * EACH; i++)
        renew(world, i / EACH, i % EACH, seed * 2654435761U + i);

    NEW(event, earlier, context, NULL);
    OK(gpuc_event_record(own, earlier));
    struct neighbour neighbour = {own, earlier, new_zero(), 0, !has_neighbour};
    struct thread *thread = start_thread(use_stream_with_lock, &neighbour);

    uint64_t values = seed;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t shape = seed * 1000 + pick(&values, pick(&values, 4) ? 4 : 40);
        if (batched)
            OK(gpuc_batch_begin_with(own, MARKED));
        for (size_t calls = pick(&shape, MAX_CALLS); calls; calls--)
            (pick(&shape, 8) < seed % 3 * 4 ? marked_call : call)(world, &shape, &values);
        if (pick(&values, 8) == 0)
            interrupt(world, world->buffers[0][0], 5 + pick(&values, 3), &values);
        if (batched)
            OK(gpuc_batch_end(own));
        INFO(batch, info, own);
        world->forked_rounds += info.branches > 1;
        OK(gpuc_buffer_copy(own, world->buffers[2][0], 4 * round, world->buffers[round % 2][0], 0, 4));
        if (pick(&values, 10) == 0)
            OK(gpuc_stream_sync(own));
    }
    neighbour.stops = true;
    OK(join_thread(thread) || gpuc_stream_sync(own));
    assert_int_equal(get_word(neighbour.word, 0), neighbour.expected);
    for (int i = 0; i < KINDS * EACH; i++) {
        OK(gpuc_buffer_read(own, world->buffers[i / EACH][i % EACH], 0, world->end[i / EACH][i % EACH], SIZE));
        OK(gpuc_buffer_destroy(world->buffers[i / EACH][i % EACH]));
    }
    OK(gpuc_batch_get_info(own, &world->info));
    return world;
}

TEST(batched_calls_leave_the_same_bytes_as_plain_ones)
{
    mix = kernel_named("chain", "chain_mix");
    step = kernel_named("chain", "chain_step");
    dependent = kernel_named("chain", "chain_dependent");
    OK(gpuc_kernel_get_native(step, &native_step));
    INFO(device, device, 0);
    has_programmatic = device.compute_major >= 9;
    for (uint64_t seed = 1; seed <= 12; seed++) {
        bool has_neighbour = seed > 9; /* whose calls change the shapes */
        const struct world *plain = play(seed, false, false), *batched = play(seed, true, has_neighbour);
        if (memcmp(plain->end, batched->end, sizeof plain->end) != 0 ||
            memcmp(plain->seen, batched->seen, sizeof plain->seen) != 0)
            fail_at(__FILE__, __LINE__, "the results differ for seed %d", (int)seed);
        printf("    seed %d: %d hits, %d builds, %d plain; %d rounds with branches\n", (int)seed,
               (int)batched->info.hits, (int)batched->info.builds, (int)batched->info.plain, batched->forked_rounds);
        MUST(has_neighbour || (batched->info.hits > ROUNDS / 3 && batched->info.builds > 2 && batched->info.plain));
        MUST(has_neighbour || seed % 3 == 0 || (batched->forked_rounds > ROUNDS / 10 && batched->info.foreign_keys));
    }
}
