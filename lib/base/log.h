#pragma once

#include <gpuc/error.h>

/* Hands the message to the callbacks. */
void gp_tell_listeners(gpuc_log_level level, const char *message);

bool gp_is_in_listener(void);
