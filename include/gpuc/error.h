/* Error detail, logging and the library's version. These calls work with no driver, and from host functions. */
#ifndef GPUC_ERROR_H
#define GPUC_ERROR_H

#include <gpuc/types.h>
#include <stdbool.h>

GPUC_BEGIN_DECLS

#define GPUC_VERSION_MAJOR 2
#define GPUC_VERSION_MINOR 0
#define GPUC_VERSION_PATCH 0

#define GPUC_MAKE_VERSION(major, minor, patch) (1000000 * (major) + 1000 * (minor) + (patch))
#define GPUC_VERSION GPUC_MAKE_VERSION(GPUC_VERSION_MAJOR, GPUC_VERSION_MINOR, GPUC_VERSION_PATCH)

/*
 * Gives the library's version. That is the GPUC_VERSION of the one that is running, which may be newer than the
 * headers.
 *
 * Blocks: no
 * Since: 1.0
 */
GPUC_API int gpuc_version(void);

/*
 * Gives the constant's own name, such as "GPUC_ERROR_NO_DRIVER". Never null.
 *
 * Blocks: no
 * Since: 1.0
 */
GPUC_API const char *gpuc_status_name(gpuc_status status);

/*
 * Gives the cause of the calling thread's last failure, with the values. Like errno, it is left alone by calls that
 * succeed. The text is never null, is empty when there is nothing to tell, and lasts until this thread's next failure.
 *
 * CUDA: cuGetErrorString
 * Blocks: no
 * Since: 1.0
 */
GPUC_API const char *gpuc_error_message(void);

/*
 * Gives the driver function behind this thread's last failure, such as "cuMemAlloc"; or "" if the driver had no part in
 * it. The text lasts until this thread's next failure.
 *
 * Blocks: no
 * Since: 1.0
 */
GPUC_API const char *gpuc_error_driver_call(void);

/*
 * Gives the CUresult of the function that gpuc_error_driver_call() names, or 0.
 *
 * Blocks: no
 * Since: 1.0
 */
GPUC_API int gpuc_error_driver_result(void);

/*
 * Gives the status of this thread's last failure, or GPUC_OK, as cudaPeekAtLastError() does.
 *
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_error_peek(void);

/*
 * Returns what gpuc_error_peek() would, and forgets the failure, unless it is called from a log callback.
 *
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_error_clear(void);

/*
 * True once any thread has met GPUC_ERROR_FATAL or GPUC_ERROR_FORKED: this process can use the GPU no more.
 *
 * Blocks: no
 * Since: 1.0
 */
GPUC_API bool gpuc_must_restart(void);

typedef enum gpuc_log_level {
    GPUC_LOG_ERROR = 0,        /* a call is about to fail with this message; timeouts are not logged */
    GPUC_LOG_WARNING = 1,      /* something went wrong that no status reports, such as a failure during clean-up */
    GPUC_LOG_NOTE = 2,         /* since 1.1: all is well, but slower than it could be */
    GPUC_LOG_ROOM = 0x7fffffff /* never passed. Later releases may add levels, which are less grave */
} gpuc_log_level;

typedef void (*gpuc_log_fn)(void *data, gpuc_log_level level, const char *message);

#define GPUC_MAX_LOG_CALLBACKS 32

/*
 * Adds a function that hears of every failure, warning and note. Each callback gets the whole process's log, so a host
 * and its plug-ins can have one each. It runs on the thread that met the failure, possibly on several at once, and may
 * call only the functions above.
 *
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_log_add_callback(gpuc_log_fn callback, void *data);

/*
 * Removes a log callback. GPUC_ERROR_NOT_FOUND unless it was added with the same `data`.
 *
 * Blocks: until the callback is not running
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_log_remove_callback(gpuc_log_fn callback, void *data);

/*
 * Tells how many handles are alive in this process: a leak check for tests.
 *
 * Blocks: no
 * Since: 1.0
 */
GPUC_API size_t gpuc_live_handles(void);

GPUC_END_DECLS

#endif
