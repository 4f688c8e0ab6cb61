/* Memory that another API lends for a while. All that is made of it holds the loan, and is refused while it is away. */
#pragma once

#include "core/context.h"

struct gp_loan {
    struct gp_object object;
    atomic_bool is_away;
};

static inline gpuc_status gp_loan_create(struct gp_context *context, struct gp_loan **out)
{
    static const struct gp_class loan_class = {GP_NO_HANDLE, sizeof(struct gp_loan), NULL};
    return gp_object_create(&loan_class, context, out);
}

/* The end of a sentence about the memory, or null if it is here. The loan may be null. */
static inline const char *gp_loan_absence(const struct gp_loan *loan)
{
    return loan && loan->is_away ? "is back with OpenGL or EGL; use what the latest map or acquire gave, until it ends"
                                 : NULL;
}
