#include "base/output.h"

#include <errno.h>
#include <poll.h>

static const int write_signals[] = {SIGPIPE, SIGXFSZ};

struct gp_write_signals gp_write_signals_block(void)
{
    struct gp_write_signals signals;
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t i = 0; i < GP_COUNT(write_signals); i++)
        sigaddset(&blocked, write_signals[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &signals.old_mask);
    sigpending(&signals.were_pending);
    return signals;
}

void gp_write_signals_restore(const struct gp_write_signals *signals)
{
    int error = errno;
    for (size_t i = 0; i < GP_COUNT(write_signals); i++) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, write_signals[i]);
        if (!sigismember(&signals->were_pending, write_signals[i]))
            sigtimedwait(&one, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &signals->old_mask, NULL);
    errno = error;
}

bool gp_write_all(int fd, const char *bytes, size_t size)
{
    WITHOUT_WRITE_SIGNALS(signals);
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, bytes + done, size - done);
        if (written >= 0)
            done += written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}
