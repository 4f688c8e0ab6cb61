/* The tables that symbols.py writes, and the macros for its definitions. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

typedef void (*any_call)(void);

/* Each ends with a null name. Of one name, the entry points per thread come first, and among those the newest. */
extern const struct call_version {
    const char *name;
    int version;
    bool is_per_thread;
    any_call function;
} sim_calls[];

extern const struct error_name {
    int result;
    const char *name;
} sim_errors[];

/* Prints, the first time, that the simulator does not model what the literal names. Gives CUDA_ERROR_NOT_SUPPORTED. */
CUresult sim_unmodelled(const char *what);

/* Set while a call takes the null stream for its thread's default stream. */
extern _Thread_local bool sim_is_per_thread;

/* An API() function of the same symbol takes the place of one of these. The label keeps cuda.h from renaming it. */
#define WEAK(function, label, parameters)                                                     \
    __attribute__((weak, visibility("default"))) CUresult function parameters __asm__(label); \
    CUresult function parameters

/* Through a variable, since the compiler sees only the weak definition, which may have another type. */
#define CALL(function, parameters) ((CUresult(*) parameters)(volatile any_call){(any_call)(function)})

#define UNMODELLED(symbol)               \
    WEAK(weak_##symbol, #symbol, (void)) \
    {                                    \
        return sim_unmodelled(#symbol);  \
    }

#define OLDER(symbol, newer, parameters, arguments)      \
    WEAK(weak_##symbol, #symbol, parameters)             \
    {                                                    \
        return CALL(weak_##newer, parameters) arguments; \
    }

#define PER_THREAD(symbol, plain, parameters, arguments)             \
    WEAK(weak_##symbol, #symbol, parameters)                         \
    {                                                                \
        sim_is_per_thread = true;                                    \
        CUresult result_ = CALL(weak_##plain, parameters) arguments; \
        sim_is_per_thread = false;                                   \
        return result_;                                              \
    }
