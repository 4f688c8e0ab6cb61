/*
 * The API sweep is a set of scenarios that together make a valid call of every public function. Their calls go through
 * generated stand-ins to a mode, which may first try the same call with something wrong.
 */
#pragma once

#include <gpuc/gpuc.h>

enum { MAX_PARAMETERS = 12, MAX_HANDLE_TYPES = 32 };

/* What a parameter is, by its type and name in the header. */
enum role {
    ANYTHING,
    HANDLE,
    HANDLE_OR_NULL,
    NODES,
    ARGUMENTS,
    DESC,
    INPUT,
    NUMBER, /* an enum, device, rank, fd or timeout */
    AMOUNT, /* an offset, size or count */
    OUTPUT,
    HANDLE_OUTPUT,
    INFO_OUTPUT
};

struct parameter {
    const char *name; /* null after the last */
    enum role role;
    size_t size;     /* of the desc or output */
    size_t least;    /* that a desc or info may have */
    int handle_type; /* or -1 */
};

/* Ends with a null name. Those that return no status have no more than that. */
extern struct function {
    const char *name;
    gpuc_status (*call)(const uint64_t *words);
    struct parameter parameters[MAX_PARAMETERS];
    const char *blocks, *capture, *batch; /* those lines of its comment, or "" */
    bool is_reached;
} functions[];

#define WORD_OF(type)  \
    union {            \
        uint64_t word; \
        type value;    \
    }
#define PACK(type, it) (WORD_OF(type)){.value = (it)}.word
#define UNPACK(type, it) (WORD_OF(type)){.word = (it)}.value

gpuc_status visit(struct function *function, uint64_t *words);

typedef gpuc_status (*sweep_mode)(const struct function *function, uint64_t *words);

struct scenario {
    const char *name;
    void (*body)(void);
    struct scenario *next;
};

extern struct scenario *scenarios;

/* Gives the first scenario. Until the test ends, another process holds the objects of these two descriptors. */
const struct scenario *start_sweep(void);
extern gpuc_descriptor foreign_event, foreign_buffer;

/* What a scenario says of its own calls. */
extern struct remarks {
    bool is_final;   /* the next call uses something up even if it fails, so only the whole scenario can be retried */
    bool has_thread; /* that may meet a fault during one call, for a later one to report */
    gpuc_status allowed; /* a status that failures may have, beside that of being out of memory */
} remarks;

/* Runs it on a stream of its own, and checks that nothing is left. False if the mode has abandoned it. */
bool run_scenario(const struct scenario *scenario, sweep_mode with);
_Noreturn void abandon(void);

/* Makes the call with garbage in its outputs. Checks the thread's state, and after a failure the outputs too. */
gpuc_status attempt(const struct function *function, const uint64_t *words);

/* For a call that has to work. Only a destroy may find its handle gone, as the clean-up repeats some. */
gpuc_status expect_success(const struct function *function, gpuc_status status);

_Noreturn void complain(const struct function *function, gpuc_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Of the latest handle of each type that a call has given. */
extern uint64_t latest_handles[MAX_HANDLE_TYPES];
