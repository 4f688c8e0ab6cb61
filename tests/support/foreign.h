/* Other code's work, for tests of foreign calls: steps of one word through the raw driver, in several manners. */
#pragma once

#include "support/gpu.h"

#include <pthread.h>

enum manner {
    LAUNCHES,
    LAUNCHES_PACKED,
    SYNCS,
    FAILS_AFTERWARDS,
    DOES_NOTHING,
    CALLS_BACK,
    USES_LIBGPUC,
    WAITS_THROUGH_LIBGPUC,
    POLLS_THROUGH_LIBGPUC,
    UPLOADS_FROM_STACK,
    TAKES_LOCK,
    DAWDLES,
};

/* It is its own key. */
struct job {
    CUdeviceptr word;
    uint32_t value;
    enum manner manner;
};

extern struct foreign {
    gpuc_kernel step;
    CUfunction native_step;
    gpuc_buffer word, table;
    gpuc_event event;
    uint32_t expected;
    _Atomic int calls, inside; /* of the function; that have come to the lock */
    pthread_mutex_t lock;
} foreign;

void prepare_foreign(void);
int queue_job(CUstream native, void *job);

void own_step(gpuc_stream on);
gpuc_status foreign_step(gpuc_stream on, uint32_t value, enum manner manner);

/* A batch of a foreign step between two others. */
void round_with(gpuc_stream on, uint32_t value, enum manner manner);

/* With "" for none. */
void expect_reason(gpuc_stream on, const char *words);
void expect_word(void);
