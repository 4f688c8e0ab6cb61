/* What stubs.py writes is made of these. It must not see NVIDIA's headers, whose prototypes would clash. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>

/* Each library has its own: it gives the status of a call that is not supported. */
int missing_status(void);

static inline int report_missing(const char *what, atomic_flag *is_reported)
{
    if (!atomic_flag_test_and_set(is_reported))
        fprintf(stderr, "gpuc-sim: the simulator does not model %s\n", what);
    return missing_status();
}

/* A function of the same name takes its place. */
#define MISSING(symbol)                                    \
    __attribute__((weak)) int symbol(void);                \
    int symbol(void)                                       \
    {                                                      \
        static atomic_flag is_reported = ATOMIC_FLAG_INIT; \
        return report_missing(#symbol, &is_reported);      \
    }

/* The names of a library's statuses. It ends with a null name. */
extern const struct status_name {
    int status;
    const char *name;
} status_names[];

static inline const char *name_of_status(int status)
{
    const struct status_name *it = status_names;
    while (it->name && it->status != status)
        it++;
    return it->name;
}
