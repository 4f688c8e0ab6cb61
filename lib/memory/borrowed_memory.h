/* Memory that another API lends for a while. All that is made of it holds this, and is refused while it is away. */
#pragma once

#include "core/context.h"

struct gp_borrowed_memory {
    struct gp_object object;
    atomic_bool is_away;
};

static inline gpuc_status gp_borrowed_create(struct gp_context *context, struct gp_borrowed_memory **out)
{
    static const struct gp_class borrowed_class = {GP_NO_HANDLE, sizeof(struct gp_borrowed_memory), NULL};
    return gp_object_create(&borrowed_class, context, out);
}

/* The end of a sentence about the memory, or null if it is here. Accepts null. */
static inline const char *gp_borrowed_absence(const struct gp_borrowed_memory *borrowed)
{
    return borrowed && borrowed->is_away
               ? "is back with OpenGL or EGL; use what the latest map or acquire gave, until it ends"
               : NULL;
}
