/* An allocation that finds no room first gets back what libgpuc holds idle. */
#include "support/gpu.h"
#include "support/thread.h"

#include <dlpack/dlpack.h>

enum idle { DESTROYED, BEHIND_TEXTURE, DELETED_IN_HOST_FUNCTION, SYNCED_POOL, UNSYNCED_POOL, BATCHED_POOL, IDLE_COUNT };
enum wanted { DEVICE, VMM, PHYSICAL, POOLED, ARRAY, GROWTH, WANTED_COUNT };

static enum idle idle;
static enum wanted wanted;
static size_t size;

static void delete_tensor(void *tensor)
{
    ((DLManagedTensorVersioned *)tensor)->deleter(tensor);
}

/* Makes no sync after that, which would free some of it. */
static void leave_idle(gpuc_pool pool)
{
    gpuc_buffer buffer;
    OK(idle >= SYNCED_POOL ? gpuc_pool_alloc(stream, pool, size, &buffer)
                           : gpuc_buffer_create(context, size, OF_KIND(VMM), &buffer));
    if (idle == BATCHED_POOL)
        OK(gpuc_batch_begin(stream) || gpuc_buffer_fill(stream, buffer, 0, 4, "", 1));
    if (idle >= SYNCED_POOL) {
        OK(gpuc_pool_free(stream, buffer));
    } else if (idle == BEHIND_TEXTURE) {
        GET(texture, texture, gpuc_texture_create_from_buffer, buffer, TEXTURE(.type = GPUC_TYPE_U32, .width = 1));
        OK(gpuc_buffer_destroy(buffer) || gpuc_texture_destroy_async(stream, texture));
    } else if (idle == DELETED_IN_HOST_FUNCTION) {
        DLManagedTensorVersioned *tensor;
        OK(gpuc_buffer_export_dlpack(buffer, NULL, &tensor) || gpuc_buffer_destroy(buffer));
        OK(gpuc_stream_call(stream, delete_tensor, tensor, NULL));
    } else {
        OK(gpuc_buffer_destroy_async(stream, buffer));
    }
    if (idle == SYNCED_POOL || idle == DELETED_IN_HOST_FUNCTION)
        OK(gpuc_stream_sync(stream));
}

static void allocate_beside_idle_memory(void)
{
    NEW(pool, first, context, NULL);
    NEW(pool, second, context, NULL);
    NEW(stream, other, context, NULL);
    NEW(buffer, elastic, context, 0, GPUC_DESC(gpuc_buffer_desc, .capacity = size));
    leave_idle(first);
    if (wanted == PHYSICAL) {
        NEW(physical, physical, context, size, NULL);
    } else if (wanted == POOLED) {
        GET(buffer, buffer, gpuc_pool_alloc, other, second, size);
    } else if (wanted == ARRAY) {
        NEW(array, array, context, WORDS(.width = 8192, .height = 8192, .depth = size >> 28));
    } else if (wanted == GROWTH) {
        OK(gpuc_buffer_resize(elastic, size));
    } else {
        NEW(buffer, buffer, context, size, wanted == VMM ? OF_KIND(VMM) : NULL);
    }
    OK(idle == BATCHED_POOL ? gpuc_batch_end(stream) : GPUC_OK);
}

/* More than half of what is free. */
static size_t most_of_the_device(void)
{
    return (free_memory() / 2 + 256 * MIB) >> 28 << 28;
}

ROLE(allocates_every_kind_beside_every_kind_of_idle_memory)
{
    size = most_of_the_device();
    for (idle = 0; idle < IDLE_COUNT; idle++)
        for (wanted = 0; wanted < WANTED_COUNT; wanted++)
            if (!idle || !wanted || wanted == PHYSICAL || (idle == UNSYNCED_POOL && wanted == POOLED))
                run_and_clean_up(allocate_beside_idle_memory);
}

TEST(idle_memory_is_given_back)
{
    join(spawn("allocates_every_kind_beside_every_kind_of_idle_memory", "GPUC_SIM_MEMORY=400M"));
}

ROLE(runs_out_beside_a_stream_that_waits_for_it)
{
    size = most_of_the_device();
    NEW(buffer, busy, context, size, OF_KIND(VMM));
    struct word gate = park(stream);
    OK(gpuc_buffer_destroy_async(stream, busy));
    FAILS(OUT_OF_MEMORY, "no room", gpuc_physical_create(context, size, NULL, &(gpuc_physical){0}));
    *gate.value = 1;
    NEW(physical, physical, context, size, NULL);
}

TEST(memory_that_is_in_use_stays_and_nothing_hangs)
{
    expect_no_hang();
    join(spawn("runs_out_beside_a_stream_that_waits_for_it", "GPUC_SIM_MEMORY=400M"));
}
