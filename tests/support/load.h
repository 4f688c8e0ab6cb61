/* A mixed load: any number of threads create, use and destroy objects of their own, and share some others. */
#pragma once

#include <gpuc/gpuc.h>

struct load;

/* After a failure these print the cause, and abort. */
struct load *load_start(void);
void load_stop(struct load *load);

struct load_plan {
    int threads;
    int rounds;  /* that each thread does before a pause; they check their own results */
    bool traces; /* one thread also turns tracing on and off */
    /* Called at each pause, and says whether the same threads go on. Null ends the run at the first. */
    bool (*pause)(void *data);
    void *data;
};

void load_run(struct load *load, const struct load_plan *plan);
