/* A stream callback, which unlike a host function also runs after a fault, puts each tag into a queue. */
#include "base/desc.h"
#include "core/deferred.h"
#include "core/lost_peer.h"
#include "core/submission.h"

#include <errno.h>
#include <fcntl.h>
#include <gpuc/notifier.h>
#include <poll.h>
#include <sys/eventfd.h>

struct notice {
    struct gp_notifier *notifier; /* held until the callback has run */
    uint64_t tag;
    struct gp_stream_place place;
    unsigned peers_told; /* of the stream's lost peers, those that the program knew of when it queued this */
    CUresult result;
    struct notice *next;
};

struct gp_notifier {
    struct gp_object object;
    int fd;               /* an eventfd */
    pthread_mutex_t lock; /* guards what follows, and the fd's count, which is 0 exactly while the queue is empty */
    struct notice *first, *last;
    bool is_destroyed;
};

static void finalize_notifier(void *object)
{
    struct gp_notifier *notifier = object;
    gp_cleanup_close(&notifier->fd);
    pthread_mutex_destroy(&notifier->lock);
}

static const struct gp_class notifier_class = {GP_NOTIFIER, sizeof(struct gp_notifier), finalize_notifier};

gpuc_status gpuc_notifier_create(const gpuc_notifier_desc *given, int *fd, gpuc_notifier *out)
{
    if (fd)
        *fd = -1;
    OUTPUT(out);
    REQUIRE_POINTER(fd);
    READ_DESC(gpuc_notifier_desc, desc, given, 0);
    TRY(gp_guard());
    OWNED(struct gp_notifier) notifier = NULL;
    TRY(gp_object_create(&notifier_class, NULL, &notifier));
    pthread_mutex_init(&notifier->lock, NULL);
    notifier->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    AUTO_CLOSE int copy = notifier->fd < 0 ? -1 : fcntl(notifier->fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return gp_report_errno("cannot create an fd for the notifier");
    TRY(gp_handle_publish(&notifier, &out->id));
    *fd = gp_take_fd(&copy);
    return GPUC_OK;
}

/* The caller frees it. Null if there is none. */
static struct notice *take_first(struct gp_notifier *notifier)
{
    LOCK(&notifier->lock);
    struct notice *notice = notifier->first;
    if (notice && !(notifier->first = notice->next))
        eventfd_read(notifier->fd, &(eventfd_t){0});
    return notice;
}

gpuc_status gpuc_notifier_destroy(gpuc_notifier handle)
{
    OWNED(struct gp_notifier) notifier = NULL;
    TRY(gp_handle_take(handle.id, GP_NOTIFIER, &notifier));
    if (!notifier)
        return GPUC_OK;
    pthread_mutex_lock(&notifier->lock);
    notifier->is_destroyed = true;
    pthread_mutex_unlock(&notifier->lock);
    for (struct notice *notice; (notice = take_first(notifier));)
        free(notice);
    return GPUC_OK;
}

static void deliver(CUstream stream, CUresult result, void *data)
{
    (void)stream;
    struct notice *notice = data;
    OWNED(struct gp_notifier) notifier = notice->notifier;
    notice->result = result;
    LOCK(&notifier->lock);
    if (notifier->is_destroyed) {
        free(notice);
        return;
    }
    *(notifier->first ? &notifier->last->next : &notifier->first) = notice;
    notifier->last = notice;
    eventfd_write(notifier->fd, 1);
}

/* The callback waits for nobody, so it is not a wait (stream.h), and other streams' batches can stay as they are. */
gpuc_status gpuc_stream_notify(gpuc_stream stream_handle, gpuc_notifier notifier_handle, uint64_t tag)
{
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(notifier, notifier, notifier_handle);
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, 0, "queue a tag on"));
    struct notice *notice;
    ALLOCATE(notice, 1);
    *notice = (struct notice){.notifier = gp_retain(notifier), .tag = tag};
    gp_stream_place_set(&notice->place, stream_handle, stream->origin);
    notice->peers_told = gp_stream_lost_peers_told(stream->origin);
    gpuc_status status = SUBMIT(&work, cuStreamAddCallback, work.native, deliver, notice, 0);
    if (status != GPUC_OK) {
        gp_release(notifier);
        free(notice);
    }
    return status;
}

gpuc_status gpuc_notifier_take(gpuc_notifier handle, int timeout_ms, uint64_t *tag)
{
    OUTPUT(tag);
    EVEN_IF_SUSPENDED(lifted);
    RESOLVE(notifier, notifier, handle);
    struct gp_deadline deadline;
    TRY(gp_deadline_in(timeout_ms, &deadline));
    AUTO_FREE struct notice *notice = NULL;
    while (!(notice = take_first(notifier))) {
        int left = gp_deadline_left(deadline);
        CHECK(left, GPUC_ERROR_TIMEOUT, "the notifier has no tag");
        if (!gp_driver_is_suspended())
            FLUSH_BATCHES(.blocks_on = GP_ALL_DEVICES);
        if (poll(&(struct pollfd){notifier->fd, POLLIN, 0}, 1, left) < 0 && errno != EINTR)
            return gp_report_errno("cannot wait for a tag");
    }
    *tag = notice->tag;
    TRY(gp_driver_check(notice->result, "cuStreamAddCallback"));
    OWNED(struct gp_stream) stream = gp_handle_retain(notice->place.stream, GP_STREAM);
    if (stream && !gp_driver_is_suspended())
        gp_deferred_collect(stream->context->shared, false);
    /* Each tag stands for a request of its own, so each is told. */
    const char *cause = gp_tag_take_lost_peer(&notice->place, notice->peers_told);
    CHECK(!cause, GPUC_ERROR_PEER_GONE, "%s", cause);
    return GPUC_OK;
}
