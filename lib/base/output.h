/* Writing to a caller's fd or path, which may be a pipe, without a signal coming of it. */
#pragma once

#include "base/cleanup.h"

#include <signal.h>
#include <stdbool.h>

struct gp_write_signals {
    sigset_t old_mask, were_pending;
};

/* Until the restore, a write that would raise SIGPIPE or SIGXFSZ on this thread only fails. */
struct gp_write_signals gp_write_signals_block(void);
void gp_write_signals_restore(const struct gp_write_signals *signals);

#define WITHOUT_WRITE_SIGNALS(name) \
    GP_CLEANUP(gp_write_signals_restore) __attribute__((unused)) struct gp_write_signals name = gp_write_signals_block()

/* Goes on after a signal, and waits for room in an fd that does not block. False, with errno set, on failure. */
bool gp_write_all(int fd, const char *bytes, size_t size);
