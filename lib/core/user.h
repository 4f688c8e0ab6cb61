/* Who is about to use some objects: a stream, or a graph. Checks of buffers and arguments take one. */
#pragma once

#include "core/capture.h"

struct gp_user {
    struct gp_context *context;
    struct gp_partition *partition; /* or null */
    struct gp_keep *keep;           /* set if the work goes into a graph of ours */
};

static inline gpuc_status gp_user_keep(const struct gp_user *user, void *object)
{
    return GP_UNLIKELY(user->keep) ? gp_keep_add(user->keep, object, 0) : GPUC_OK;
}

static inline gpuc_status gp_user_of(struct gp_stream *stream, struct gp_user *user)
{
    struct gp_capture *capture;
    TRY(gp_capture_find(stream, &capture));
    *user = (struct gp_user){stream->context, stream->partition, capture ? capture->keep : NULL};
    return stream->partition ? gp_user_keep(user, stream->partition) : GPUC_OK;
}

/* Declares `user`, for work on the stream. */
#define USER_OF(stream)  \
    struct gp_user user; \
    TRY(gp_user_of(stream, &user))

/* For work that no graph can hold. */
#define PLAIN_USER(its_context) (&(const struct gp_user){.context = (its_context)})
