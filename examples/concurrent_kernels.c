/* Small kernels on many streams run side by side, and an urgent stream overtakes work that fills the device. */
#include "example.h"

enum { STREAMS = 8, MARKS = 1024, MILLISECOND = 2000000 /* in clock cycles, roughly */ };

int main(void)
{
    gpuc_context context;
    gpuc_stream streams[STREAMS], urgent;
    start(&context, &streams[0]);
    for (int i = 1; i < STREAMS; i++)
        check(gpuc_stream_create(context, NULL, &streams[i]));
    gpuc_context_info info = {.struct_size = sizeof info};
    check(gpuc_context_get_info(context, &info));
    check(gpuc_stream_create(context, GPUC_DESC(gpuc_stream_desc, .priority = info.greatest_priority), &urgent));
    gpuc_kernel store = load_kernel(context, PTX_DIR "probe.fatbin", "probe_store_late");
    gpuc_kernel busy = load_kernel(context, PTX_DIR "where.fatbin", "where");
    gpuc_buffer marks = zeros(context, streams[0], MARKS), words[STREAMS];
    for (int i = 0; i < STREAMS; i++)
        words[i] = zeros(context, streams[0], sizeof(uint32_t));
    check(gpuc_context_sync(context));

    for (uint32_t used = 1; used <= STREAMS; used *= 2) {
        double begun = now_ms();
        for (uint32_t i = 0; i < STREAMS; i++) {
            check(GPUC_LAUNCH(streams[i % used], store, GPUC_GRID(1, 1), words[i], used + i, (int64_t)5 * MILLISECOND));
        }
        check(gpuc_context_sync(context));
        printf("%d kernels on %u stream%-24s", STREAMS, used, used > 1 ? "s" : "");
        print_time(begun);
    }

    /* Priority counts whenever a block ends and the next is chosen. */
    gpuc_occupancy_info fit = {.struct_size = sizeof fit};
    check(gpuc_kernel_get_occupancy(busy, GPUC_DESC(gpuc_launch_desc, .block = {256}), &fit));
    for (int is_urgent = 0; is_urgent < 2; is_urgent++) {
        gpuc_stream late = is_urgent ? urgent : streams[1];
        check(GPUC_LAUNCH(streams[0], busy, GPUC_GRID(200 * fit.blocks, 256), marks, (int64_t)MILLISECOND / 10));
        double begun = now_ms();
        check(GPUC_LAUNCH(late, busy, GPUC_GRID(1, 256), marks, (int64_t)MILLISECOND / 10));
        check(gpuc_stream_sync(late));
        printf("one block behind a full device, %-13s", is_urgent ? "urgent" : "ordinary");
        print_time(begun);
        check(gpuc_context_sync(context));
    }

    int wrong = 0;
    for (uint32_t i = 0, word; i < STREAMS; i++) {
        fetch(streams[0], words[i], &word, sizeof word);
        wrong += word != STREAMS + i;
    }
    return wrong != 0;
}
