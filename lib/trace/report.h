/* The two forms of a trace. Both are called with the timer and the log locked. */
#pragma once

#include "base/text.h"
#include "trace/timer.h"

#include <stdio.h>

void gp_print_summary(FILE *file);
void gp_print_timeline(FILE *file);

/* Valid until the block is left. */
#define QUOTED(text) gp_quote(text, (char[GP_QUOTED_SIZE(GP_MAX_NAME)]){0}, GP_QUOTED_SIZE(GP_MAX_NAME))

static inline const char *gp_subject_name(const struct gp_subject *subject)
{
    return subject->name ? subject->name : "(all other names)";
}
