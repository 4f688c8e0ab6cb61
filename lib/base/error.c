#include "base/error.h"

#include "base/label.h"
#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static _Thread_local struct {
    gpuc_status status;
    int driver_result;
    const char *driver_call;
    int muted;
    char message[GP_MESSAGE_SIZE];
} last;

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
    if (last.muted) {
        gp_tell_listeners(GPUC_LOG_WARNING, message);
        return;
    }
    last.status = status;
    last.driver_call = call;
    last.driver_result = result;
    memcpy(last.message, message, strlen(message) + 1);

    if (status != GPUC_ERROR_TIMEOUT && status != GPUC_END_OF_CHANNEL && status != GPUC_ERROR_FORKED)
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
    char text[128];
    FORMAT_MESSAGE(message, format);
    return FAIL(status_of_errno(error), "%s: %s", message, strerror_r(error, text, sizeof text));
}

void gp_warn(const char *format, ...)
{
    FORMAT_MESSAGE(message, format);
    gp_tell_listeners(GPUC_LOG_WARNING, message);
}

void gp_mute_errors(void)
{
    last.muted++;
}

void gp_unmute_errors(void)
{
    last.muted--;
}

const char *gpuc_error_message(void)
{
    return last.message;
}

const char *gpuc_error_driver_call(void)
{
    return last.driver_call ? last.driver_call : "";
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
    last.driver_call = NULL;
    last.driver_result = 0;
    last.message[0] = '\0';
    return status;
}

bool gpuc_must_restart(void)
{
    return must_restart;
}
