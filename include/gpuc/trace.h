/*
 * A profile without a profiler, and labels. A trace has the process's driver calls; the device's time for each kernel,
 * copy and fill, in batches, graphs and other libraries too; your own ranges; and the device's idle time. While it runs
 * it does not sync, and leaves captures alone. It loads NVIDIA's CUPTI, without which it sees only libgpuc's own calls,
 * and says so. Before the first trace it costs a call a few nanoseconds at most. After one, CUPTI leaves all driver
 * calls somewhat slower.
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
 *
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_label_set(uint64_t id, const char *label);

/*
 * Copies a handle's label, or "" if it has none. GPUC_MAX_LABEL + 1 bytes are always enough.
 *
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_label_get(uint64_t id, char *label, size_t size);

typedef struct gpuc_trace_desc {
    GPUC_STRUCT_SIZE(gpuc_trace_desc);
    uint32_t flags;       /* none yet */
    uint64_t max_records; /* in the timeline, at 40 bytes each. Later ones count in the summary only. Default: 2^20 */
} gpuc_trace_desc;

/*
 * Starts a trace. There is one for the process: a start discards the last one, which must have been stopped. CUPTI
 * starts a thread, and no other profiler can have it afterwards. Start the first trace before other libraries' threads
 * build graphs. That start submits what batches have recorded, and waits for the device's work; if that on libgpuc's
 * streams lasts 2 s, the trace is partial.
 *
 * Blocks: for up to 2 s, for other threads' driver calls, whose next ones it holds up; the first also for the device
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_trace_start(const gpuc_trace_desc *desc);

/*
 * Stops the trace, if one is running, and submits what batches have recorded. Sync first: work that is still running is
 * only counted as not timed.
 *
 * Blocks: for up to 2 s, for other threads' driver calls, whose next ones it holds up
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_trace_stop(void);

/*
 * Writes tables of text: the device's idle time, the hits of batches, and the time in each range, kernel, copy and
 * driver call. It works during a trace or after it.
 *
 * Blocks: while the fd is full
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_trace_write_summary(int fd);

/*
 * Writes the timeline as Chrome trace JSON, for Perfetto. It works during a trace or after it.
 *
 * Blocks: while the fd is full
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_trace_write_timeline(int fd);

/*
 * Opens a named range of this thread's time, for the trace and for NVTX. Its time on the device is that of the work
 * which the thread queues, or records in a batch, until the pop. Ranges nest, up to 64 deep.
 *
 * CUDA: nvtxRangePushA
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_trace_push(const char *name);

/*
 * Closes this thread's innermost range.
 *
 * CUDA: nvtxRangePop
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_trace_pop(void);

GPUC_END_DECLS

#endif
