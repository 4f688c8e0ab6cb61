/* A mixed load: any number of threads create, use and destroy objects of their own, and share some others. */
#pragma once

#include <gpuc/gpuc.h>

struct load;

/* After a failure these print the cause, and abort. */
struct load *load_start(void);
void load_stop(struct load *load);

enum {
    LOAD_TRACES = 1,       /* one thread also turns tracing on and off */
    LOAD_KEEPS_MODULES = 2 /* no round loads and unloads one */
};

/* Each thread does that many rounds, which check their own results. */
void load_run(struct load *load, int threads, int rounds, int flags);
