/*
 * For event loops: a file descriptor that becomes readable when a stream reaches a point. Give it to poll(), epoll,
 * libuv or io_uring. No thread spins meanwhile. One notifier serves any streams, of any devices.
 */
#ifndef GPUC_NOTIFIER_H
#define GPUC_NOTIFIER_H

#include <gpuc/types.h>

GPUC_BEGIN_DECLS

typedef struct gpuc_notifier_desc {
    GPUC_STRUCT_SIZE(gpuc_notifier_desc);
    uint32_t flags; /* none yet */
} gpuc_notifier_desc;

/*
 * Creates a notifier, and a new fd for it, which the caller closes; -1 on failure. The fd is readable while there is a
 * tag to take. Do not read it: call gpuc_notifier_take() until that times out.
 *
 * Blocks: no
 * Since: 2.0
 */
GPUC_API gpuc_status gpuc_notifier_create(const gpuc_notifier_desc *desc, int *fd, gpuc_notifier *notifier);

/*
 * Destroys a notifier, with the tags that it has or is yet to get. Its fd is never readable again.
 *
 * Blocks: no
 * Since: 2.0
 */
GPUC_API gpuc_status gpuc_notifier_destroy(gpuc_notifier notifier);

/*
 * Has the notifier get `tag` once the stream's earlier work is done, or has ended in a kernel's fault. Unless this call
 * fails, the tag comes exactly once, and after the stream's earlier tags. It comes through the driver's thread for host
 * functions, so one of those that blocks holds it up, and the stream with it. Allocates a few bytes.
 *
 * CUDA: cuStreamAddCallback
 * Blocks: no
 * Capture: refused
 * Batch: submits it
 * Since: 2.0
 */
GPUC_API gpuc_status gpuc_stream_notify(gpuc_stream stream, gpuc_notifier notifier, uint64_t tag);

/*
 * Takes the oldest tag, or gives GPUC_ERROR_TIMEOUT. If the work before that tag has failed, the status is
 * GPUC_ERROR_FATAL or GPUC_ERROR_PEER_GONE, and the tag is given all the same. A lost peer fails every tag behind
 * its missing data that was queued before the program was told of it. Before it waits, this submits the thread's
 * batches.
 *
 * Blocks: until there is a tag, up to the timeout
 * Since: 2.0
 */
GPUC_API gpuc_status gpuc_notifier_take(gpuc_notifier notifier, int timeout_ms, uint64_t *tag);

GPUC_END_DECLS

#endif
