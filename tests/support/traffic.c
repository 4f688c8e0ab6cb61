#include "support/traffic.h"

#define FEW_THREADS GPUC_DESC(gpuc_launch_desc, .grid = {2}, .block = {4})

static uint32_t words_in(uint64_t index)
{
    return 1 + index * 7 % SLOT_WORDS;
}

gpuc_status produce(gpuc_channel channel, gpuc_kernel fill, uint64_t count)
{
    gpuc_status status = GPUC_OK;
    gpuc_slot slot = {.struct_size = sizeof slot};
    while (count-- && status == GPUC_OK && (status = gpuc_channel_acquire(channel, PATIENCE_MS, &slot)) == GPUC_OK) {
        uint32_t words = words_in(slot.index);
        OK(gpuc_launch(stream, fill, FEW_THREADS,
                       GPUC_ARGS(gpuc_arg_buffer(slot.buffer), gpuc_arg_u32(words), gpuc_arg_u32(slot.index))));
        status = gpuc_channel_publish(channel, sizeof(uint32_t) * words, &slot.index, sizeof slot.index);
    }
    return status;
}

gpuc_status consume(gpuc_channel channel, gpuc_kernel check, gpuc_buffer tallies, size_t tally_count, uint64_t count)
{
    gpuc_status status = GPUC_OK;
    gpuc_slot slot = {.struct_size = sizeof slot};
    INFO(channel, info, channel);
    for (uint64_t index = info.acquired;
         count-- && (status = gpuc_channel_acquire(channel, PATIENCE_MS, &slot)) == GPUC_OK; index++) {
        MUST(slot.index == index && slot.size == sizeof(uint32_t) * words_in(index) &&
             slot.header_size == sizeof index);
        assert_memory_equal(slot.header, &index, sizeof index);
        OK(gpuc_launch(stream, check, FEW_THREADS,
                       GPUC_ARGS(gpuc_arg_buffer(slot.buffer), gpuc_arg_u32(words_in(index)), gpuc_arg_u32(index),
                                 gpuc_arg_address(address_of(tallies) + 8 * (index % tally_count)))));
        OK(gpuc_channel_release(channel));
    }
    return status;
}
