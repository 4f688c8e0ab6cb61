#include "bench.h"

#include <stdlib.h>

static const uint32_t mark = 0x5eed5eed;

static void expect_mark(CUdeviceptr address)
{
    uint32_t word = 0;
    RAW(cuMemcpy((uintptr_t)&word, address, sizeof word));
    MUST(word == mark);
}

static size_t free_memory(void)
{
    size_t size, total;
    RAW(cuMemGetInfo(&size, &total));
    return size;
}

static double grow_in_place(void)
{
    gpuc_buffer buffer;
    gpuc_address address;
    OK(gpuc_context_sync(context));
    size_t before = free_memory();
    OK(gpuc_buffer_create(context, GIB, GPUC_DESC(gpuc_buffer_desc, .capacity = 16 * GIB), &buffer));
    OK(gpuc_buffer_fill(stream, buffer, 0, GIB, &mark, sizeof mark));
    OK(gpuc_stream_sync(stream));
    double start = now();
    OK(gpuc_buffer_resize(buffer, 2 * GIB));
    double seconds = now() - start;
    MUST(before - free_memory() <= 2 * GIB);
    OK(gpuc_buffer_get_address(buffer, &address));
    expect_mark(address + GIB - sizeof mark);
    OK(gpuc_buffer_destroy(buffer));
    return seconds;
}

static double grow_by_copy(void)
{
    CUdeviceptr small, large;
    RAW(cuMemAlloc(&small, GIB));
    RAW(cuMemsetD32Async(small, mark, GIB / sizeof mark, native_stream));
    RAW(cuStreamSynchronize(native_stream));
    double start = now();
    RAW(cuMemAlloc(&large, 2 * GIB));
    RAW(cuMemcpyAsync(large, small, GIB, native_stream));
    RAW(cuMemFree(small));
    double seconds = now() - start;
    expect_mark(large + GIB - sizeof mark);
    RAW(cuMemFree(large));
    return seconds;
}

void bench_grow(size_t unused)
{
    (void)unused;
    compare((struct comparison){"grow", grow_in_place, grow_by_copy, 51, "us", 1e6, false});
}

/* Seconds for each mapping, to make `count` aliases of one granule and destroy them. */
static double map_many(size_t count)
{
    size_t granule;
    gpuc_range range;
    gpuc_physical physical;
    gpuc_buffer all;
    gpuc_address address;
    gpuc_mapping *mappings = calloc(count, sizeof *mappings);
    MUST(mappings);
    OK(gpuc_context_get_granularity(context, &granule));
    OK(gpuc_range_create(context, count * granule, NULL, &range));
    OK(gpuc_physical_create(context, granule, NULL, &physical));
    OK(gpuc_range_slice(range, 0, count * granule, &all));
    OK(gpuc_buffer_get_address(all, &address));
    double start = now();
    for (size_t i = 0; i < count; i++)
        OK(gpuc_mapping_create(range, i * granule, physical, NULL, &mappings[i]));
    OK(gpuc_buffer_write(stream, all, 0, &mark, sizeof mark));
    OK(gpuc_stream_sync(stream));
    expect_mark(address + (count - 1) * granule);
    for (size_t i = 0; i < count; i++)
        OK(gpuc_mapping_destroy(mappings[i]));
    double seconds = now() - start;
    OK(gpuc_buffer_destroy(all));
    OK(gpuc_physical_destroy(physical));
    OK(gpuc_range_destroy(range));
    free(mappings);
    return seconds / (double)count;
}

static double map_40000(void)
{
    return map_many(40000);
}

static double map_4000(void)
{
    return map_many(4000);
}

void bench_mappings(size_t unused)
{
    (void)unused;
    compare((struct comparison){"mappings", map_40000, map_4000, 1, "us", 1e6, false});
}
