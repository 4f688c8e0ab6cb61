/*
 * The one thing that the library knows of gpuc-sim: an optional entry point of the driver's, through which it tells of
 * marks, sizes and labels. Nothing comes back. The name changes whenever the form of a note does.
 */
#pragma once

#include "base/span.h"

#include <stdbool.h>
#include <stddef.h>

#define GP_SIMULATOR_ENTRY "gpuc_sim_note_v1"

/* For a graph whose nodes are the calls, in their order. */
#define GP_EACH_NODE SIZE_MAX

struct gp_simulator_note {
    enum {
        GP_NOTE_MARKS,
        GP_NOTE_END_OF_MARKS,
        GP_NOTE_SIZE,
        GP_NOTE_LABEL,
        GP_NOTE_SLICED,
        GP_NOTE_SAVED,
        GP_NOTE_OWN
    } kind;

    /* Until the end of the marks, the work that this thread gives the stream keeps to the spans of that call. */
    struct CUstream_st *stream;
    const struct gp_span *spans; /* in the order of their calls */
    size_t span_count, call;

    /* Of memory. What is saved is copied to the host, written or not. What is the library's own is no leak. */
    uint64_t address;
    size_t size;
    bool is_late;      /* batches may hold work from before it had this size */
    const char *label; /* in quotes, with escapes */
};

typedef void (*gp_simulator_entry)(const struct gp_simulator_note *note);
