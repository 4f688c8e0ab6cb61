/* Climbs a ladder: times each step with events, checks its result, and prints a row. */
#pragma once

#include "example.h"
#include "ladder.h"

/* The same numbers on the host and on the device. */
struct numbers {
    float *host;
    gpuc_buffer device;
    size_t size;
};

static gpuc_context context;
static gpuc_stream stream;

static inline struct numbers new_numbers(size_t count, uint32_t seed)
{
    struct numbers it = {.size = count * sizeof(float)};
    it.host = malloc(it.size);
    if (!it.host)
        abort();
    make_numbers(it.host, count, seed);
    check(gpuc_buffer_create(context, it.size, NULL, &it.device));
    check(gpuc_buffer_write(stream, until_exit(it.device), 0, it.host, it.size));
    return it;
}

struct ladder {
    const struct step *steps;
    gpuc_status (*launch)(struct rung rung);
    struct numbers result;
    bool (*is_right)(void);
    double work; /* what one launch adds to the rate's numerator */
    const char *unit;
};

/* The best of a few runs, after the first. */
static inline double time_rung(const struct ladder *ladder, struct rung rung)
{
    gpuc_event events[2];
    for (int i = 0; i < 2; i++)
        check(gpuc_event_create(context, GPUC_DESC(gpuc_event_desc, .flags = GPUC_EVENT_TIMING), &events[i]));
    double best = INFINITY, ms;
    for (int run = 0; run < 10 && (run == 0 || best < 100); run++) {
        check(gpuc_event_record(stream, events[0]));
        check(ladder->launch(rung));
        check(gpuc_event_record(stream, events[1]));
        check(gpuc_event_get_elapsed(events[0], events[1], &ms));
        best = ms < best ? ms : best;
    }
    for (int i = 0; i < 2; i++)
        check(gpuc_event_destroy(events[i]));
    return best;
}

/* Returns the number of steps that were wrong. */
static inline int climb(struct ladder ladder)
{
    bool timed = !is_simulated();
    int wrong = 0;
    double first = 0;
    printf("%-24s%-8s", "step", "result");
    if (timed)
        printf("%10s%12s%10s", "ms", ladder.unit, "speed-up");
    putchar('\n');
    for (const struct step *step = ladder.steps; step < ladder.steps + STEPS; step++) {
        struct rung rung = {stream, load_kernel(context, step->image, step->kernel), step};
        check(gpuc_buffer_fill(stream, ladder.result.device, 0, ladder.result.size, "\xff", 1));
        check(ladder.launch(rung));
        fetch(stream, ladder.result.device, ladder.result.host, ladder.result.size);
        bool is_right = ladder.is_right();
        wrong += !is_right;
        printf("%-24s%-8s", step->title, is_right ? "right" : "WRONG");
        if (timed) {
            double ms = time_rung(&ladder, rung);
            first = first ? first : ms;
            printf("%10.3f%12.2f%10.1f", ms, 1e3 * ladder.work / ms, first / ms);
        }
        putchar('\n');
    }
    return wrong;
}
