/* A mixed load: any number of threads create, use and destroy objects of their own, and share some others. */
#pragma once

#include <gpuc/gpuc.h>

struct load;

/* After a failure these print the cause, and abort. */
struct load *load_start(void);
void load_stop(struct load *load);

/* Each thread does that many rounds, which check their own results. One of them may also turn tracing on and off. */
void load_run(struct load *load, int threads, int rounds, bool traces);
