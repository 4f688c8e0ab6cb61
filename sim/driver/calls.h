/* The tables that symbols.py writes. Its output must not see cuda.h, whose prototypes and renaming would clash. */
#pragma once

/* Each is sorted by name, newest version first, and ends with a null name. */
extern const struct call_version {
    const char *name;
    int version;
    int (*function)(void);
} sim_calls[];

extern const struct error_name {
    int result;
    const char *name;
} sim_errors[];

/* Prints that the simulator does not model this, and gives CUDA_ERROR_NOT_SUPPORTED. */
int sim_unmodelled(const char *what);

/* An API() function of the same symbol takes its place. */
#define UNMODELLED(symbol)                                         \
    __attribute__((weak, visibility("default"))) int symbol(void); \
    int symbol(void)                                               \
    {                                                              \
        return sim_unmodelled(#symbol);                            \
    }
