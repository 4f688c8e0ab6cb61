#include "base/log.h"

#include "base/cleanup.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* not held during a callback */
static pthread_cond_t returned = PTHREAD_COND_INITIALIZER;
static _Thread_local bool is_in_callback;

static struct listener {
    gpuc_log_fn callback; /* null in a free slot */
    void *data;
    int running;
    bool is_leaving;
} listeners[GPUC_MAX_LOG_CALLBACKS];

void gp_tell_listeners(gpuc_log_level level, const char *message)
{
    if (is_in_callback)
        return;
    is_in_callback = true;
    LOCK(&lock);
    for (struct listener *it = listeners; it < listeners + GPUC_MAX_LOG_CALLBACKS; it++) {
        if (!it->callback || it->is_leaving)
            continue;
        it->running++;
        pthread_mutex_unlock(&lock);
        it->callback(it->data, level, message);
        pthread_mutex_lock(&lock);
        if (!--it->running && it->is_leaving)
            pthread_cond_broadcast(&returned);
    }
    is_in_callback = false;
}

bool gp_is_in_listener(void)
{
    return is_in_callback;
}

static struct listener *find(gpuc_log_fn callback, const void *data)
{
    for (struct listener *it = listeners; it < listeners + GPUC_MAX_LOG_CALLBACKS; it++)
        if (it->callback == callback && it->data == data && !it->is_leaving)
            return it;
    return NULL;
}

bool gp_listener_add(gpuc_log_fn callback, void *data)
{
    LOCK(&lock);
    struct listener *slot = find(NULL, NULL);
    if (slot)
        *slot = (struct listener){.callback = callback, .data = data};
    return slot;
}

bool gp_listener_remove(gpuc_log_fn callback, void *data)
{
    LOCK(&lock);
    struct listener *it = find(callback, data);
    if (!it)
        return false;
    it->is_leaving = true;
    while (it->running)
        pthread_cond_wait(&returned, &lock);
    *it = (struct listener){0};
    return true;
}
