/* Copy in, compute, copy out: on one stream the stages take turns, and on several they overlap. To see it, run this
 * with GPUC_TRACE=overlap.json, and open that file in Perfetto. */
#include "example.h"

enum { STREAMS = 4, CHUNKS = 16, STAGES = 3 };

static gpuc_stream streams[STREAMS];
static gpuc_kernel iterate;
static gpuc_buffer host, parts[CHUNKS];
static size_t chunk_size;
static int rounds;

static void queue(int stage, int chunk, gpuc_stream stream)
{
    uint32_t count = chunk_size / sizeof(uint32_t);
    if (stage == 0)
        check(gpuc_buffer_copy(stream, parts[chunk], 0, host, chunk * chunk_size, chunk_size));
    else if (stage == 1)
        check(GPUC_LAUNCH(stream, iterate, GPUC_ITEMS(count), parts[chunk], count, rounds));
    else
        check(gpuc_buffer_copy(stream, host, chunk * chunk_size, parts[chunk], 0, chunk_size));
}

/* Returns the number of wrong words in a sample. */
static int run(const char *title, int stream_count, bool by_stage)
{
    uint32_t *words, count = CHUNKS * chunk_size / sizeof *words;
    check(gpuc_buffer_get_pointer(host, (void **)&words));
    for (uint32_t i = 0; i < count; i++)
        words[i] = i;

    double begun = now_ms();
    check(gpuc_trace_push(title));
    for (int i = 0; i < STAGES * CHUNKS; i++) {
        int chunk = by_stage ? i % CHUNKS : i / STAGES;
        queue(by_stage ? i / CHUNKS : i % STAGES, chunk, streams[chunk % stream_count]);
    }
    for (int i = 0; i < stream_count; i++)
        check(gpuc_stream_sync(streams[i]));
    check(gpuc_trace_pop());
    printf("%-28s", title);
    print_time(begun);

    int wrong = 0;
    for (uint32_t i = 0; i < count; i += 4099)
        wrong += words[i] != iterated(i, rounds);
    return wrong;
}

int main(void)
{
    gpuc_context context;
    check(gpuc_context_create(NULL, &context));
    iterate = load_kernel(context, PTX_DIR "iterate.fatbin", "iterate");
    chunk_size = is_simulated() ? 65536 : 16 * MIB;
    rounds = is_simulated() ? 3 : 300;
    const char *labels[STREAMS] = {"lane 0", "lane 1", "lane 2", "lane 3"};
    for (int i = 0; i < STREAMS; i++) {
        check(gpuc_stream_create(context, NULL, &streams[i]));
        check(gpuc_label_set(streams[i].id, labels[i]));
    }
    for (int i = 0; i < CHUNKS; i++) {
        check(gpuc_buffer_create(context, chunk_size, NULL, &parts[i]));
        until_exit(parts[i]);
    }
    /* Only copies of pinned memory run beside other work. */
    check(gpuc_buffer_create(context, CHUNKS * chunk_size, GPUC_DESC(gpuc_buffer_desc, .kind = GPUC_MEMORY_PINNED),
                             &host));
    until_exit(host);

    int wrong = run("1 stream", 1, false);
    wrong += run("4 streams, chunk by chunk", STREAMS, false);
    wrong += run("4 streams, stage by stage", STREAMS, true);
    printf("%zu MiB each time, %d wrong\n", CHUNKS * chunk_size / MIB, wrong);
    return wrong != 0;
}
