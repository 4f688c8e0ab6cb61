/* Variables that give back what they hold when their block is left, so that any line may return. */
#pragma once

#include "base/compiler.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static inline void gp_cleanup_free(void *variable)
{
    free(*(void **)variable);
}

static inline void gp_cleanup_close(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

static inline void gp_cleanup_unlock(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

static inline pthread_mutex_t *gp_lock(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

#define AUTO_FREE GP_CLEANUP(gp_cleanup_free)
#define AUTO_CLOSE GP_CLEANUP(gp_cleanup_close)
#define GP_LOCK_AS(name, mutex) \
    GP_CLEANUP(gp_cleanup_unlock) __attribute__((unused)) pthread_mutex_t *name = gp_lock(mutex)
#define LOCK(mutex) GP_LOCK_AS(locked_, mutex)
#define LOCK_TOO(mutex) GP_LOCK_AS(locked_too_, mutex) /* a second one in the same block */

/* Moves an fd out of an AUTO_CLOSE variable. */
static inline int gp_take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
