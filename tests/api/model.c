/*
 * Threads run seeded random programs, and compare the bytes with a model on the host. A program moves among its
 * streams by events and words, so its calls have one order, while batches open and close, graphs are captured and
 * updated, and buffers of every kind come and go. With GPUC_TEST_SECONDS it runs that long, on 16 threads.
 */
#include "support/gpu.h"
#include "support/thread.h"

#include <stdio.h>

enum { STREAMS = 4, WORD_COUNT = 256, SIZE = 4 * WORD_COUNT, MOST_IN_GRAPH = 6, BIG = 256 * KIB };

enum kind { DEVICE, PINNED, MANAGED, POOL, VMM, HOST_VMM, KINDS };

/* In the elastic kinds, the bytes in use lie across two pieces. */
struct memory {
    gpuc_buffer buffer;
    size_t start;
    _Alignas(4) uint8_t model[SIZE];
};

struct operation {
    enum { FILL, COPY, STEP, MIX, OPERATIONS } what;
    enum kind to, from;
    size_t to_offset, from_offset, size, pattern_size;
    uint32_t value;
    bool is_marked;
};

struct program {
    uint64_t first_seed, seed;
    long steps;
    gpuc_context context;
    gpuc_pool pool;
    gpuc_event event;
    /* Two of its own, a second handle of the first, and one that all threads share. */
    gpuc_stream streams[STREAMS];
    bool in_batch[STREAMS];
    int current;
    gpuc_buffer turns, big;
    uint32_t turn;
    struct memory memories[KINDS];

    gpuc_exec exec;
    uint64_t exec_shape;
    struct operation in_exec[MOST_IN_GRAPH];
    size_t exec_count;
    uint8_t host[BIG];
};

static gpuc_kernel step, mix;

/* The kind of call and of memory come from `shape`, so that shapes come back. */
static struct operation draw(struct program *it, uint64_t *shape)
{
    struct operation op = {pick(shape, OPERATIONS), pick(shape, KINDS), .pattern_size = 1 << pick(shape, 3)};
    op.is_marked = pick(shape, 4);
    op.from = (op.to + 1 + pick(shape, KINDS - 1)) % KINDS;
    size_t unit = op.what == FILL ? op.pattern_size : op.what == COPY ? 1 : 4;
    op.size = unit * (1 + pick(&it->seed, SIZE / unit / 2));
    op.to_offset = unit * pick(&it->seed, (SIZE - op.size) / unit);
    op.from_offset = unit * pick(&it->seed, (SIZE - op.size) / unit);
    op.value = pick(&it->seed, UINT32_MAX);
    return op;
}

static void queue(const struct program *it, gpuc_stream on, struct operation op)
{
    const struct memory *to = &it->memories[op.to], *from = &it->memories[op.from];
    size_t at = to->start + op.to_offset, from_at = from->start + op.from_offset;
    gpuc_arg target = op.is_marked ? gpuc_arg_writes(to->buffer, at, op.what == STEP ? 4 : op.size)
                                   : gpuc_arg_buffer_at(to->buffer, at);
    gpuc_arg source =
        op.is_marked ? gpuc_arg_reads(from->buffer, from_at, op.size) : gpuc_arg_buffer_at(from->buffer, from_at);
    OK(op.what == FILL   ? gpuc_buffer_fill(on, to->buffer, at, op.size, &op.value, op.pattern_size)
       : op.what == COPY ? gpuc_buffer_copy(on, to->buffer, at, from->buffer, from_at, op.size)
       : op.what == STEP ? gpuc_launch(on, step, ONE_THREAD, GPUC_ARGS(target, gpuc_arg_u32(op.value)))
                         : gpuc_launch(on, mix, SHAPE(.grid = {1}, .block = {op.size / 4}),
                                       GPUC_ARGS(target, source, gpuc_arg_u32(op.size / 4), gpuc_arg_u64(op.value))));
}

static void apply(struct program *it, struct operation op)
{
    void *to = it->memories[op.to].model + op.to_offset, *from = it->memories[op.from].model + op.from_offset;
    uint32_t *words = to;
    if (op.what == COPY)
        memcpy(to, from, op.size);
    if (op.what == STEP)
        *words = STEPPED(*words, op.value);
    for (size_t i = 0; op.what == FILL && i < op.size; i += op.pattern_size)
        memcpy((char *)to + i, &op.value, op.pattern_size);
    for (uint32_t i = 0; op.what == MIX && i < op.size / 4; i++)
        words[i] = words[i] * 33 + (((uint32_t *)from)[i] ^ op.value >> i % 32) + i;
}

static gpuc_stream current(const struct program *it)
{
    return it->streams[it->current];
}

static void verify(struct program *it, enum kind kind)
{
    const struct memory *memory = &it->memories[kind];
    OK(gpuc_buffer_read(current(it), memory->buffer, memory->start, it->host, SIZE));
    if (pick(&it->seed, 2)) {
        OK(gpuc_stream_sync(current(it)));
    } else {
        OK(gpuc_event_record(current(it), it->event));
        OK(gpuc_event_sync(it->event));
    }
    if (memcmp(it->host, memory->model, SIZE) != 0)
        fail_at(__FILE__, __LINE__, "seed %d has wrong bytes in memory %d at step %ld", (int)it->first_seed, kind,
                it->steps);
}

static void move_to_another_stream(struct program *it)
{
    gpuc_stream old = current(it);
    it->current = (int)pick(&it->seed, STREAMS);
    if (pick(&it->seed, 2)) {
        OK(gpuc_event_record(old, it->event));
        OK(gpuc_stream_wait_event(current(it), it->event));
    } else { /* a batch may record the write */
        OK(gpuc_launch(old, step, STEP_ARGS(it->turns, 1)));
        it->turn = STEPPED(it->turn, 1);
        OK(gpuc_stream_wait_value32(current(it), it->turns, 0, GPUC_COMPARE_EQUAL, it->turn));
    }
}

static void drop_exec(struct program *it)
{
    OK(gpuc_exec_destroy(it->exec));
    it->exec.id = 0;
}

static void let_go(struct program *it, enum kind kind)
{
    gpuc_buffer buffer = it->memories[kind].buffer;
    drop_exec(it);
    if (kind == POOL)
        OK(gpuc_pool_free(current(it), buffer));
    else if (kind >= VMM && pick(&it->seed, 4))
        OK(gpuc_buffer_destroy_async(current(it), buffer));
    else
        OK(gpuc_buffer_destroy(buffer));
}

static void renew(struct program *it, enum kind kind)
{
    static const uint32_t kinds[] = {GPUC_MEMORY_DEVICE, GPUC_MEMORY_PINNED,  GPUC_MEMORY_MANAGED, 0,
                                     GPUC_MEMORY_VMM,    GPUC_MEMORY_HOST_VMM};
    struct memory *memory = &it->memories[kind];
    let_go(it, kind);
    if (kind == POOL)
        OK(gpuc_pool_alloc(current(it), it->pool, SIZE, &memory->buffer));
    else
        OK(gpuc_buffer_create(
            it->context, SIZE,
            GPUC_DESC(gpuc_buffer_desc, .kind = kinds[kind], .capacity = kind >= VMM ? 4 * GRANULE : 0),
            &memory->buffer));
    memory->start = kind >= VMM ? GRANULE - SIZE / 2 : 0;
    if (kind >= VMM)
        OK(gpuc_buffer_resize(memory->buffer, 2 * GRANULE));
    make_pattern(memory->model, SIZE, pick(&it->seed, UINT32_MAX));
    OK(gpuc_buffer_write(current(it), memory->buffer, memory->start, memory->model, SIZE));
}

/* The shared stream is never captured, as other threads' calls would go into the graph. */
static void capture(struct program *it)
{
    gpuc_stream on = it->streams[pick(&it->seed, STREAMS - 1)];
    if (!it->exec.id || pick(&it->seed, 4) == 0)
        it->exec_shape = pick(&it->seed, 1000);
    uint64_t shape = it->exec_shape;
    gpuc_graph graph;
    it->exec_count = 1 + pick(&shape, MOST_IN_GRAPH);
    OK(gpuc_capture_begin(on));
    for (size_t i = 0; i < it->exec_count; i++)
        queue(it, on, it->in_exec[i] = draw(it, &shape));
    OK(gpuc_capture_end(on, &graph));
    gpuc_status status = it->exec.id ? gpuc_exec_update(it->exec, graph) : GPUC_ERROR_INVALID_ARGUMENT;
    if (status == GPUC_ERROR_INVALID_ARGUMENT) {
        drop_exec(it);
        status = gpuc_exec_create(graph, NULL, &it->exec);
    }
    OK(status);
    OK(gpuc_graph_destroy(graph));
}

static void run_calls(struct program *it)
{
    uint64_t shape = pick(&it->seed, 4);
    for (size_t count = 1 + pick(&shape, 12); count; count--) {
        struct operation op = draw(it, &shape);
        queue(it, current(it), op);
        apply(it, op);
    }
}

static void change_elastic(struct program *it)
{
    gpuc_buffer buffer = it->memories[VMM + pick(&it->seed, 2)].buffer;
    if (pick(&it->seed, 4)) {
        OK(gpuc_buffer_resize(buffer, (2 + pick(&it->seed, 3)) * GRANULE));
        return;
    }
    OK(gpuc_buffer_sleep(buffer, GPUC_SLEEP_KEEP));
    OK(gpuc_buffer_wake(buffer));
}

static void take_step(struct program *it)
{
    size_t what = pick(&it->seed, 200), which = pick(&it->seed, STREAMS - 1);
    if (what < 80) {
        run_calls(it);
    } else if (what < 105) {
        move_to_another_stream(it);
    } else if (what < 130) {
        OK((it->in_batch[which] ^= 1) ? gpuc_batch_begin_with(it->streams[which], MARKED)
                                      : gpuc_batch_end(it->streams[which]));
    } else if (what < 150) {
        verify(it, pick(&it->seed, KINDS));
    } else if (what < 160) {
        capture(it);
    } else if (what < 185 && it->exec.id) {
        OK(gpuc_exec_launch(current(it), it->exec));
        for (size_t i = 0; i < it->exec_count; i++)
            apply(it, it->in_exec[i]);
    } else if (what < 192) {
        OK(gpuc_buffer_write(current(it), it->big, 0, it->host, BIG));
    } else if (what < 197) {
        renew(it, pick(&it->seed, KINDS));
    } else if (what < 199) {
        change_elastic(it);
    } else {
        OK(gpuc_context_sync(it->context));
    }
}

static gpuc_status run(void *data)
{
    struct program *it = data;
    for (enum kind kind = 0; kind < KINDS; kind++)
        renew(it, kind);
    for (double end = now_ms() + 1e3 * seconds_to_run(); it->steps < 600 || now_ms() < end; it->steps++)
        take_step(it);
    for (enum kind kind = 0; kind < KINDS; kind++) {
        verify(it, kind);
        let_go(it, kind);
    }
    return GPUC_OK;
}

/* Half of them promise that no other code captures. */
static struct program *new_program(uint64_t seed, gpuc_pool pool)
{
    struct program *it = scratch(sizeof *it);
    NEW(context, own, GPUC_DESC(gpuc_context_desc, .flags = seed % 2 ? GPUC_CONTEXT_NO_FOREIGN_CAPTURES : 0));
    NEW(event, event, own, NULL);
    NEW(buffer, big, own, BIG, NULL);
    NEW(stream, first, own, NULL);
    NEW(stream, second, own, NULL);
    GET(stream, twin, gpuc_stream_wrap, own, native_of(first));
    *it = (struct program){seed, seed, 0, own, pool, event, {first, second, twin, stream}, .turns = new_zero(), big};
    return it;
}

TEST(random_programs_on_many_threads_leave_the_bytes_of_the_model)
{
    enum { MOST_THREADS = 16 };
    expect_no_hang();
    step = kernel_named("chain", "chain_step");
    mix = kernel_named("chain", "chain_mix");
    NEW(pool, pool, context, NULL);
    int count = seconds_to_run() ? MOST_THREADS : 4;
    struct program *programs[MOST_THREADS];
    struct thread *threads[MOST_THREADS];
    for (int i = 0; i < count; i++)
        programs[i] = new_program(i + 1, pool);
    for (int i = 0; i < count; i++)
        threads[i] = start_thread(run, programs[i]);
    long steps = 0, hits = 0;
    for (int i = 0; i < count; i++) {
        OK(join_thread(threads[i]));
        INFO(batch, info, programs[i]->streams[0]);
        steps += programs[i]->steps;
        hits += (long)info.hits;
    }
    printf("    %ld steps on %d threads, %ld parts from the cache\n", steps, count, hits);
}
