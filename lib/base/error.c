#include "base/error.h"

#include "base/label.h"
#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static _Thread_local struct gp_saved_error last;

static _Thread_local struct {
    int depth;
    struct gp_saved_error *caught; /* or null */
    int caught_depth;              /* errors that are muted further in are not caught */
} muted;

static atomic_bool must_restart;

/* Formats the `...` that follows `format` into a new array. A message that does not fit ends in "...". */
#define FORMAT_MESSAGE(message, format)                                       \
    char message[GP_MESSAGE_SIZE];                                            \
    va_list args;                                                             \
    va_start(args, format);                                                   \
    if (vsnprintf(message, sizeof(message), format, args) >= GP_MESSAGE_SIZE) \
        memcpy((message) + GP_MESSAGE_SIZE - 4, "...", 4);                    \
    va_end(args)

static void record(gpuc_status status, const char *call, int result, char message[GP_MESSAGE_SIZE])
{
    /* A forked child may have inherited a lock, of the labels or the logger, from a thread that it does not have. */
    if (status != GPUC_ERROR_FORKED)
        gp_append_mentions(message, GP_MESSAGE_SIZE);
    if (status == GPUC_ERROR_FATAL || status == GPUC_ERROR_FORKED)
        must_restart = true;
    bool is_caught = muted.caught && muted.depth == muted.caught_depth && muted.caught->status == GPUC_OK;
    if (muted.depth && !is_caught) {
        gp_tell_listeners(GPUC_LOG_WARNING, message);
        return;
    }
    struct gp_saved_error *error = is_caught ? muted.caught : &last;
    error->status = status;
    size_t length = call ? strnlen(call, sizeof error->driver_call - 1) : 0;
    memmove(error->driver_call, call ? call : "", length);
    error->driver_call[length] = '\0';
    error->driver_result = result;
    memcpy(error->message, message, strlen(message) + 1);

    if (!is_caught && status != GPUC_ERROR_TIMEOUT && status != GPUC_END_OF_CHANNEL && status != GPUC_ERROR_FORKED)
        gp_tell_listeners(GPUC_LOG_ERROR, message);
}

void gp_report(gpuc_status status, const char *format, ...)
{
    FORMAT_MESSAGE(message, format);
    record(status, NULL, 0, message);
}

void gp_report_driver(gpuc_status status, const char *call, int result, const char *format, ...)
{
    FORMAT_MESSAGE(message, format);
    record(status, call, result, message);
}

static gpuc_status status_of_errno(int error)
{
    switch (error) {
    case ENOMEM:
    case ENOBUFS:
        return GPUC_ERROR_OUT_OF_MEMORY;
    case EMFILE:
    case ENFILE:
    case ETOOMANYREFS:
    case EAGAIN:
        return GPUC_ERROR_LIMIT;
    case ENOENT:
    case ENOTDIR:
        return GPUC_ERROR_NOT_FOUND;
    case EACCES:
    case EPERM:
        return GPUC_ERROR_NOT_PERMITTED;
    case EPIPE:
    case ECONNRESET:
        return GPUC_ERROR_PEER_GONE;
    case EBADF:
    case ENOTSOCK:
    case ENOTCONN:
    case ENAMETOOLONG:
        return GPUC_ERROR_INVALID_ARGUMENT;
    default:
        return GPUC_ERROR_SYSTEM;
    }
}

gpuc_status gp_report_errno(const char *format, ...)
{
    int error = errno;
    FORMAT_MESSAGE(message, format);
    gpuc_status status = status_of_errno(error);
    errno = error;
    return FAIL(status, "%s: %m", message);
}

void gp_warn(const char *format, ...)
{
    FORMAT_MESSAGE(message, format);
    gp_tell_listeners(GPUC_LOG_WARNING, message);
}

void gp_mute_errors(void)
{
    muted.depth++;
}

void gp_unmute_errors(void)
{
    muted.depth--;
}

void gp_error_save(struct gp_saved_error *saved)
{
    *saved = last;
}

gpuc_status gp_error_raise(const struct gp_saved_error *saved)
{
    gp_report_driver(saved->status, saved->driver_call, saved->driver_result, "%s", saved->message);
    return saved->status;
}

void gp_catch_errors(struct gp_saved_error *saved)
{
    muted.caught = saved;
    muted.caught_depth = ++muted.depth;
}

void gp_stop_catching_errors(void)
{
    muted.caught = NULL;
    muted.depth--;
}

const char *gpuc_error_message(void)
{
    return last.message;
}

const char *gpuc_error_driver_call(void)
{
    return last.driver_call;
}

int gpuc_error_driver_result(void)
{
    return last.driver_result;
}

gpuc_status gpuc_error_peek(void)
{
    return last.status;
}

gpuc_status gpuc_error_clear(void)
{
    gpuc_status status = last.status;
    if (gp_is_in_listener()) /* the call that is failing has yet to return */
        return status;
    last.status = GPUC_OK;
    last.driver_call[0] = '\0';
    last.driver_result = 0;
    last.message[0] = '\0';
    return status;
}

bool gpuc_must_restart(void)
{
    return must_restart;
}

static gpuc_status check_listener_change(gpuc_log_fn callback)
{
    REQUIRE_POINTER(callback);
    CHECK(!gp_is_in_listener(), GPUC_ERROR_INVALID_STATE, "a log callback cannot add or remove one");
    return GPUC_OK;
}

gpuc_status gpuc_log_add_callback(gpuc_log_fn callback, void *data)
{
    TRY(check_listener_change(callback));
    CHECK(gp_listener_add(callback, data), GPUC_ERROR_LIMIT, "there are %d log callbacks already",
          GPUC_MAX_LOG_CALLBACKS);
    return GPUC_OK;
}

gpuc_status gpuc_log_remove_callback(gpuc_log_fn callback, void *data)
{
    TRY(check_listener_change(callback));
    CHECK(gp_listener_remove(callback, data), GPUC_ERROR_NOT_FOUND, "that log callback was not added with that data");
    return GPUC_OK;
}
