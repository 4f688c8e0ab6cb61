#include "base/log.h"

#include "base/error.h"

#include <pthread.h>

/* Callbacks run under the read lock, so that a plug-in can be unloaded once it has removed its own. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static _Thread_local bool is_in_callback;
static struct listener {
    gpuc_log_fn callback;
    void *data;
} listeners[GPUC_MAX_LOG_CALLBACKS];

void gp_tell_listeners(gpuc_log_level level, const char *message)
{
    if (is_in_callback)
        return;
    is_in_callback = true;
    pthread_rwlock_rdlock(&lock);
    for (const struct listener *it = listeners; it < listeners + GP_COUNT(listeners); it++)
        if (it->callback)
            it->callback(it->data, level, message);
    pthread_rwlock_unlock(&lock);
    is_in_callback = false;
}

bool gp_is_in_listener(void)
{
    return is_in_callback;
}

static gpuc_status replace(struct listener old, struct listener new)
{
    REQUIRE(old.callback || new.callback, "`callback` is a null pointer");
    CHECK(!is_in_callback, GPUC_ERROR_INVALID_STATE, "a log callback cannot add or remove one");
    struct listener *it = listeners, *end = listeners + GP_COUNT(listeners);
    pthread_rwlock_wrlock(&lock);
    while (it < end && (it->callback != old.callback || it->data != old.data))
        it++;
    if (it < end)
        *it = new;
    pthread_rwlock_unlock(&lock);
    CHECK(it < end || old.callback, GPUC_ERROR_LIMIT, "there are %d log callbacks already", GPUC_MAX_LOG_CALLBACKS);
    CHECK(it < end, GPUC_ERROR_NOT_FOUND, "that log callback was not added with that data");
    return GPUC_OK;
}

gpuc_status gpuc_log_add_callback(gpuc_log_fn callback, void *data)
{
    return replace((struct listener){0}, (struct listener){callback, data});
}

gpuc_status gpuc_log_remove_callback(gpuc_log_fn callback, void *data)
{
    return replace((struct listener){callback, data}, (struct listener){0});
}
