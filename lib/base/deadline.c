#include "base/deadline.h"

#include <limits.h>
#include <time.h>

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

gpuc_status gp_deadline_in(int timeout_ms, struct gp_deadline *deadline)
{
    REQUIRE(timeout_ms >= GPUC_FOREVER, "timeout_ms is %d; use GPUC_FOREVER for no limit", timeout_ms);
    deadline->timeout_ms = timeout_ms;
    deadline->ms = timeout_ms == GPUC_FOREVER ? INT64_MAX : timeout_ms ? now_ms() + timeout_ms + 1 : 0;
    return GPUC_OK;
}

int gp_deadline_left(struct gp_deadline deadline)
{
    if (deadline.ms == INT64_MAX)
        return -1;
    int64_t left = deadline.ms - now_ms();
    return left < 0 ? 0 : left > INT_MAX ? INT_MAX : (int)left;
}

void gp_deadline_extend(struct gp_deadline *deadline, int least_ms)
{
    int64_t least = now_ms() + least_ms;
    deadline->ms = deadline->ms < least ? least : deadline->ms;
}
