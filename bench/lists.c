/* Copy lists, against the faster of single copies and the driver's batched copy. Each side ends with a sync. */
#include "bench.h"

enum { MOST_RUNS = 100000 };
#define ROOM (512 * MIB)

static gpuc_copier copier;
static gpuc_buffer device[2], host;
static gpuc_copy_run runs[MOST_RUNS];
static CUdeviceptr to[MOST_RUNS], from[MOST_RUNS];
static size_t sizes[MOST_RUNS], count;

static double as_list(void)
{
    double start = now();
    OK(gpuc_buffer_copy_list(stream, copier, runs, count));
    RAW(cuStreamSynchronize(native_stream));
    return now() - start;
}

static double one_by_one(void)
{
    double start = now();
    for (size_t i = 0; i < count; i++)
        RAW(cuMemcpyAsync(to[i], from[i], sizes[i], native_stream));
    RAW(cuStreamSynchronize(native_stream));
    return now() - start;
}

static double batched(void)
{
    double start = now();
    CUmemcpyAttributes in_order = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    RAW(cuMemcpyBatchAsync(to, from, sizes, count, &in_order, &(size_t){0}, 1, &(size_t){0}, native_stream));
    RAW(cuStreamSynchronize(native_stream));
    return now() - start;
}

static void set_up(void)
{
    uint32_t *words;
    OK(gpuc_copier_create(context, NULL, &copier));
    OK(gpuc_buffer_create(context, ROOM, GPUC_DESC(gpuc_buffer_desc, .kind = GPUC_MEMORY_PINNED), &host));
    OK(gpuc_buffer_get_pointer(host, (void **)&words));
    for (uint32_t i = 0; i < ROOM / 4; i++)
        words[i] = i * 2654435761U;
    for (int i = 0; i < 2; i++) {
        OK(gpuc_buffer_create(context, ROOM, NULL, &device[i]));
        OK(gpuc_buffer_copy(stream, device[i], 0, host, 0, ROOM));
    }
}

static void tear_down(void)
{
    OK(gpuc_copier_destroy(copier));
    OK(gpuc_buffer_destroy(host));
    OK(gpuc_buffer_destroy(device[0]));
    OK(gpuc_buffer_destroy(device[1]));
}

/* Of some of the runs, spread over the list. */
static void check_runs(void)
{
    static char source[16 * MIB], target[16 * MIB];
    for (const gpuc_copy_run *it = runs; it < runs + count; it += 1 + count / 8) {
        OK(gpuc_buffer_read(stream, it->from, it->from_offset, source, it->size));
        OK(gpuc_buffer_read(stream, it->to, it->to_offset, target, it->size));
        OK(gpuc_stream_sync(stream));
        MUST(memcmp(source, target, it->size) == 0);
    }
}

/* The medians of ours, and of the faster baseline. Both ends are scattered over all the room. */
static struct medians measure(int direction, size_t run_count, size_t size)
{
    gpuc_buffer target = direction == LIST_DOWN ? host : device[0], source = direction == LIST_UP ? host : device[1];
    gpuc_address target_address, source_address;
    OK(gpuc_buffer_get_address(target, &target_address));
    OK(gpuc_buffer_get_address(source, &source_address));
    count = run_count;
    for (size_t i = 0; i < count; i++) {
        size_t places = ROOM / size; /* a power of two, so odd strides never come back */
        runs[i] = (gpuc_copy_run){target, i * 2654435761U % places * size, source,
                                  (i * 2246822519U + count) % places * size, size};
        to[i] = target_address + runs[i].to_offset;
        from[i] = source_address + runs[i].from_offset;
        sizes[i] = size;
    }
    as_list();
    check_runs();
    double slowest = one_by_one();
    int rounds = slowest > 0.1 ? 1 : slowest > 0.01 ? 5 : slowest > 0.001 ? 21 : 101;
    const side sides[] = {as_list, one_by_one, batched};
    double times[3];
    take_turns(sides, raw.cuMemcpyBatchAsync ? 3 : 2, rounds, times);
    return (struct medians){times[0], raw.cuMemcpyBatchAsync && times[2] < times[1] ? times[2] : times[1]};
}

static const char *const direction_names[] = {"device", "up", "down"};

void bench_copy_list(size_t size_and_direction)
{
    int direction = (int)(size_and_direction % KIB);
    size_t size = size_and_direction - direction;
    char name[48];
    snprintf(name, sizeof name, "copy_list_%s_%zuKiB", direction_names[direction], size / KIB);
    set_up();
    report((struct comparison){.name = name, .unit = "us", .scale = 1e6}, measure(direction, 1000, size));
    tear_down();
}

void bench_copy_list_worst(size_t unused)
{
    (void)unused;
    const size_t counts[] = {1, 2, 3, 10, 100, 1000, 10000, MOST_RUNS};
    const size_t run_sizes[] = {64, 4 * KIB, 32 * KIB, 128 * KIB, 512 * KIB, 2 * MIB, 16 * MIB};
    struct medians worst = {0, 1};
    set_up();
    for (int direction = LIST_DEVICE; direction <= LIST_DOWN; direction++)
        for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
            fprintf(stderr, "%-6s %6zu runs:", direction_names[direction], counts[i]);
            for (size_t j = 0; j < sizeof run_sizes / sizeof *run_sizes && counts[i] * run_sizes[j] <= ROOM; j++) {
                struct medians it = measure(direction, counts[i], run_sizes[j]);
                fprintf(stderr, "  %zu B %.2f", run_sizes[j], it.baseline / it.ours);
                worst = it.ours / it.baseline > worst.ours / worst.baseline ? it : worst;
            }
            fputc('\n', stderr);
        }
    report((struct comparison){.name = "copy_list_worst", .unit = "us", .scale = 1e6}, worst);
    tear_down();
}
