#pragma once

struct capability {
    unsigned number;     /* 86 for 8.6 */
    int shared_size;     /* the most that a block can ask for */
    int reserved_size;   /* of shared memory, for each block */
    int threads, blocks; /* on a multiprocessor */
};

/* Null if no device has it. */
const struct capability *sim_find_capability(unsigned number);

#define CAPABILITIES "7.0, 7.2, 7.5, 8.0, 8.6, 8.7, 8.9, 9.0, 10.0, 10.3, 11.0, 12.0 or 12.1"
