/* Runs the kernels of a linked program. It knows nothing of the driver, which it reaches through `struct ptx_host`. */
#pragma once

#include "ptx/program.h"

enum { PTX_REPORT_SIZE = 4096 };

/* Bytes of global memory that a kernel may touch. */
struct ptx_span {
    uint64_t start, size;
    char *bytes;
    bool is_writable;
    bool is_external; /* the host or another process can change it while the kernel runs */
    void *watch;      /* if the host wants to hear of each access */
};

enum ptx_address_mode { PTX_WRAP, PTX_CLAMP, PTX_MIRROR, PTX_BORDER };

struct ptx_level {
    char *bytes;
    uint32_t extent[3]; /* each at least 1 */
    size_t pitch;
};

/* A texture or a surface. Its layers and faces follow each other as slices do. */
struct ptx_texture {
    enum type_kind kind;
    unsigned channel_bits, channels, dimensions, level_count;
    unsigned layers; /* 0 if it is not layered */
    bool is_cube, is_linear_memory;
    bool is_normalised, reads_integers, is_filtered, blends_levels, is_srgb, is_seamless, is_anisotropic;
    enum ptx_address_mode modes[3];
    float level_bias, min_level, max_level;
    uint32_t border[4];
    struct ptx_level levels[32];
};

/* Calls come from any of a launch's threads, but one at a time, except for `note_access`. */
struct ptx_host {
    /* The allocation that holds the address. If there is none, this says why, as in "is 4 bytes past ...". */
    bool (*find_memory)(void *data, uint64_t address, struct ptx_span *span, char *why, size_t why_size);
    /* Null unless the handle is that of a live object of this kind. */
    const struct ptx_texture *(*find_texture)(void *data, uint64_t handle, bool is_surface);
    bool (*set_condition)(void *data, uint64_t handle, uint32_t value);
    void (*print)(void *data, const char *text, size_t size);
    /* In a span that it watches. False, with why, if the access races with other work. */
    bool (*note_access)(void *data, const struct ptx_span *span, uint64_t address, unsigned size, bool writes,
                        bool is_strong, char *why, size_t why_size);
};

/* What a kernel needs, with all that it can call. */
struct ptx_kernel {
    const struct ptx_program *program;
    const struct symbol *symbol;
    uint32_t rows_size; /* of a warp's registers */
    uint64_t static_shared_size;
    uint32_t dynamic_offset;  /* where dynamic shared memory starts */
    uint32_t *shared_offsets; /* by a shared variable's index */
    struct shared_place {
        const struct symbol *symbol;
        uint32_t offset;
    } * places;
    size_t place_count;
    char *refusal; /* why it cannot run, or null */
};

struct ptx_kernel *ptx_kernel_new(const struct ptx_program *program, const struct symbol *symbol);
void ptx_kernel_free(struct ptx_kernel *kernel);

/* What `malloc` in a kernel takes from. It outlives launches. */
struct ptx_heap *ptx_heap_new(size_t size);
bool ptx_heap_is_used(struct ptx_heap *heap);
void ptx_heap_free(struct ptx_heap *heap);

struct ptx_launch {
    const struct ptx_kernel *kernel;
    uint32_t grid[3], block[3], cluster[3];
    uint32_t dynamic_shared_size;
    uint32_t first_multiprocessor, multiprocessors, device_multiprocessors;
    uint32_t resident_blocks; /* that the device holds at once */
    bool is_cooperative, has_clusters;
    bool allows_races, allows_divergent_barriers;
    unsigned threads; /* of the host */
    uint64_t id;
    const void *params;
    struct ptx_heap *heap;
    const _Atomic bool *interrupt; /* while it is set, a run ends soon */
    const struct ptx_host *host;
    void *data;
};

enum ptx_state {
    PTX_DONE,
    PTX_POLLING, /* it has waited for memory to change for a while, and others should get their turn */
    PTX_STUCK,   /* it can never end, unless something else changes device memory */
    PTX_INTERRUPTED,
    PTX_HELD,      /* it has come as far as it may, by `enum ptx_stop` */
    PTX_TRIGGERED, /* the same, and each block has let dependent launches start */
    PTX_BAD_ADDRESS,
    PTX_MISALIGNED,
    PTX_BAD_SPACE,
    PTX_BAD_INSTRUCTION,
    PTX_BAD_CALL,
    PTX_RACE,
    PTX_BAD_BARRIER,
    PTX_DEADLOCK,
    PTX_TRAP,
    PTX_ASSERTION,
};

/* Copies the launch and its parameters. Nothing runs yet. */
struct grid *ptx_grid_new(const struct ptx_launch *launch);
void ptx_grid_free(struct grid *grid);

/* Where threads are held until the next run: at griddepcontrol.launch_dependents, or at griddepcontrol.wait. */
enum ptx_stop { PTX_NO_STOP, PTX_STOP_AT_TRIGGER, PTX_STOP_AT_WAIT };

/* Call it again after the states between PTX_DONE and the faults. Memory may come and go between calls. */
enum ptx_state ptx_grid_run(struct grid *grid, enum ptx_stop stop);

/* Of a fault or of PTX_STUCK: lines that say what happened, and where. */
const char *ptx_grid_report(const struct grid *grid);
