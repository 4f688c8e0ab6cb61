/* The callbacks that hear of errors and warnings. */
#pragma once

#include <gpuc/error.h>

/* Hands the message to the callbacks. */
void gp_tell_listeners(gpuc_log_level level, const char *message);

bool gp_is_in_listener(void);

/* False if there is no room. */
bool gp_listener_add(gpuc_log_fn callback, void *data);

/* Waits for the calls of it that are under way, so that a plug-in can then be unloaded. False if it is not there. */
bool gp_listener_remove(gpuc_log_fn callback, void *data);
