/*
 * A profile without a profiler, and labels. A trace has libgpuc's driver calls, the device's time for each kernel,
 * copy, fill and graph, and your own ranges. It does not sync, and leaves captures alone. Off, it costs
 * nothing.
 *
 * The environment variable GPUC_TRACE traces from the loading of the driver until exit; a start or stop then does
 * nothing. GPUC_TRACE=1 writes the summary to stderr. GPUC_TRACE=NAME.json also writes the timeline there, with the
 * process id for %p. docs/tracing.md has the limits, and how to read the times.
 */
#ifndef GPUC_TRACE_H
#define GPUC_TRACE_H

#include <gpuc/types.h>

GPUC_BEGIN_DECLS

#define GPUC_MAX_LABEL 255 /* bytes, without the NUL. For the names of ranges too */
#define GPUC_MAX_TRACE_RECORDS (1 << 24)

/*
 * Names the handle with that id, of any type: gpuc_label_set(weights.id, "weights"). The text is copied, and "" removes
 * it. Errors and traces quote it, and Nsight shows those of contexts, streams and events.
 */
GPUC_API gpuc_status gpuc_label_set(uint64_t id, const char *label);

/* Gives "" if there is none. GPUC_MAX_LABEL + 1 bytes are always enough. */
GPUC_API gpuc_status gpuc_label_get(uint64_t id, char *label, size_t size);

typedef struct gpuc_trace_desc {
    GPUC_STRUCT_SIZE(gpuc_trace_desc);
    uint32_t flags;       /* none yet */
    uint64_t max_records; /* in the timeline, at 40 bytes each. Later ones count in the summary only. Default: 2^20 */
} gpuc_trace_desc;

/* There is one trace for the process. A start discards the last one, which must have been stopped. */
GPUC_API gpuc_status gpuc_trace_start(const gpuc_trace_desc *desc);

/* Sync first: work that is still running is only counted as not timed. Does nothing if no trace is running. */
GPUC_API gpuc_status gpuc_trace_stop(void);

/* During a trace or after it. The summary is tables of text, and the timeline is Chrome trace JSON, for Perfetto. */
GPUC_API gpuc_status gpuc_trace_write_summary(int fd);
GPUC_API gpuc_status gpuc_trace_write_timeline(int fd);

/* A named range of this thread's time, for the trace and for NVTX. Ranges nest, up to 64 deep. */
GPUC_API gpuc_status gpuc_trace_push(const char *name);
GPUC_API gpuc_status gpuc_trace_pop(void);

GPUC_END_DECLS

#endif
