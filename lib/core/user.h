/* Who is about to use some objects: a stream, or a graph. Checks of buffers and arguments take one. */
#pragma once

#include "core/capture.h"

struct gp_user {
    struct gp_context *context;
    struct gp_partition *partition; /* or null */
    struct gp_keep *keep;           /* if the work goes into a graph of ours: what this one call uses */
    struct gp_capture *capture;     /* if that is by a capture */
};

static inline gpuc_status gp_user_keep(const struct gp_user *user, void *object)
{
    return GP_UNLIKELY(user->keep) ? gp_keep_add(user->keep, (struct gp_kept){.object = object}) : GPUC_OK;
}

static inline gpuc_status gp_user_of(struct gp_stream *stream, struct gp_user *user)
{
    TRY(gp_capture_find(stream, &user->capture));
    return GP_UNLIKELY(user->capture) ? gp_keep_create(user->capture->keep->graph, &user->keep) : GPUC_OK;
}

/* After the checks, and before the driver's call: hands what the work uses to the capture, if there is one. */
static inline gpuc_status gp_user_commit(const struct gp_user *user)
{
    if (!GP_UNLIKELY(user->capture))
        return GPUC_OK;
    if (user->partition)
        TRY(gp_user_keep(user, user->partition));
    return gp_keep_merge(user->capture->keep, user->keep);
}

static inline void gp_user_leave(struct gp_user *user)
{
    if (GP_UNLIKELY(user->capture)) {
        gp_release(user->keep);
        gp_release(user->capture);
    }
}

/* Declares `user`, for work on the stream. */
#define USER_OF(stream)                                                                                   \
    GP_CLEANUP(gp_user_leave) struct gp_user user = {(stream)->context, (stream)->partition, NULL, NULL}; \
    TRY(gp_user_of(stream, &user))

/* For work that no graph can hold. */
#define PLAIN_USER(its_context) (&(const struct gp_user){.context = (its_context)})
