/* Launching kernels. */
#ifndef GPUC_LAUNCH_H
#define GPUC_LAUNCH_H

#include <gpuc/types.h>

GPUC_BEGIN_DECLS

#define GPUC_MAX_ARGS 1024

/* One argument of a kernel. Make it with the functions below; the fields are not for use. */
typedef struct gpuc_arg {
    uint32_t kind;
    uint32_t size;
    uint64_t bits;
} gpuc_arg;

GPUC_API gpuc_arg gpuc_arg_i32(int32_t value);
GPUC_API gpuc_arg gpuc_arg_u32(uint32_t value);
GPUC_API gpuc_arg gpuc_arg_i64(int64_t value);
GPUC_API gpuc_arg gpuc_arg_u64(uint64_t value);
GPUC_API gpuc_arg gpuc_arg_f32(float value);
GPUC_API gpuc_arg gpuc_arg_f64(double value);

/* A pointer to the buffer's first byte. The handle is checked at each launch; what the kernel reaches is not. */
GPUC_API gpuc_arg gpuc_arg_buffer(gpuc_buffer buffer);

/* A pointer that nothing checks; 0 for a null pointer. */
GPUC_API gpuc_arg gpuc_arg_address(gpuc_address address);

/* A struct, or a value of any other size. The bytes are read during each launch, not now. */
GPUC_API gpuc_arg gpuc_arg_bytes(const void *data, size_t size);

typedef struct gpuc_launch_desc {
    GPUC_STRUCT_SIZE(gpuc_launch_desc);
    uint32_t flags;       /* none yet */
    uint32_t grid[3];     /* in blocks; an omitted y or z is 1 */
    uint32_t block[3];    /* in threads; likewise */
    uint64_t shared_size; /* bytes of dynamic shared memory in each block */
} gpuc_launch_desc;

/*
 * Queues a kernel on a stream of the same context. The number and sizes of the arguments are checked against the
 * kernel's signature, and the grid and block against its limits.
 */
GPUC_API gpuc_status gpuc_launch(gpuc_stream stream, gpuc_kernel kernel, const gpuc_launch_desc *desc,
                                 const gpuc_arg *args, size_t arg_count);

GPUC_END_DECLS

#endif
