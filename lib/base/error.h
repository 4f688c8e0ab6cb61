/* Recording a failure for the calling thread, and passing it up. */
#pragma once

#include "base/compiler.h"

#include <gpuc/error.h>

#define GP_MESSAGE_SIZE 2048

void gp_report(gpuc_status status, const char *format, ...) GP_PRINTF(2);

/* The same for a failure of the driver, whose call and result are kept beside the message. */
void gp_report_driver(gpuc_status status, const char *call, int result, const char *format, ...) GP_PRINTF(4);

/* The same for a failed system call: picks the status from errno, and appends its text. */
gpuc_status gp_report_errno(const char *format, ...) GP_PRINTF(1) __attribute__((warn_unused_result));

void gp_warn(const char *format, ...) GP_PRINTF(1);

/* Between these two, failures are logged as warnings and leave the thread's error alone. For clean-up. They nest. */
void gp_mute_errors(void);
void gp_unmute_errors(void);

/* A failure that is kept, to be reported later or on another thread. */
struct gp_saved_error {
    gpuc_status status; /* GPUC_OK if there is none */
    int driver_result;
    char driver_call[64];
    char message[GP_MESSAGE_SIZE];
};

/* Copies this thread's last failure. */
void gp_error_save(struct gp_saved_error *saved);

/* Makes it this thread's last failure, and gives its status. */
gpuc_status gp_error_raise(const struct gp_saved_error *saved);

/* Mutes errors, except that the first goes into `saved`, if that has none, and not to the log. These do not nest. */
void gp_catch_errors(struct gp_saved_error *saved);
void gp_stop_catching_errors(void);

#define FAIL(status, ...) (gp_report(status, __VA_ARGS__), status)

#define TRY(call)                           \
    do {                                    \
        gpuc_status tried_ = (call);        \
        if (GP_UNLIKELY(tried_ != GPUC_OK)) \
            return tried_;                  \
    } while (0)

#define CHECK(condition, status, ...)         \
    do {                                      \
        if (GP_UNLIKELY(!(condition)))        \
            return FAIL(status, __VA_ARGS__); \
    } while (0)

#define REQUIRE(condition, ...) CHECK(condition, GPUC_ERROR_INVALID_ARGUMENT, __VA_ARGS__)
#define REQUIRE_POINTER(pointer) REQUIRE(pointer, "`%s` is a null pointer", #pointer)

/* Checks an output pointer and zeroes its target, which is what the caller sees after a failure. */
#define OUTPUT(pointer)                           \
    do {                                          \
        REQUIRE_POINTER(pointer);                 \
        *(pointer) = (__typeof__(*(pointer))){0}; \
    } while (0)
