/* Kernel arguments. */
#include "compute/arg.h"

#include "memory/buffer.h"

#include <string.h>

enum { ARG_VALUE = 1, ARG_BUFFER, ARG_BYTES };

static gpuc_arg by_value(const void *value, uint32_t size)
{
    gpuc_arg arg = {ARG_VALUE, size, 0};
    memcpy(&arg.bits, value, size);
    return arg;
}

gpuc_arg gpuc_arg_i32(int32_t value)
{
    return by_value(&value, sizeof value);
}

gpuc_arg gpuc_arg_u32(uint32_t value)
{
    return by_value(&value, sizeof value);
}

gpuc_arg gpuc_arg_i64(int64_t value)
{
    return by_value(&value, sizeof value);
}

gpuc_arg gpuc_arg_u64(uint64_t value)
{
    return by_value(&value, sizeof value);
}

gpuc_arg gpuc_arg_f32(float value)
{
    return by_value(&value, sizeof value);
}

gpuc_arg gpuc_arg_f64(double value)
{
    return by_value(&value, sizeof value);
}

gpuc_arg gpuc_arg_address(gpuc_address address)
{
    return by_value(&address, sizeof address);
}

gpuc_arg gpuc_arg_buffer(gpuc_buffer buffer)
{
    return (gpuc_arg){ARG_BUFFER, sizeof(CUdeviceptr), buffer.id};
}

gpuc_arg gpuc_arg_bytes(const void *data, size_t size)
{
    return (gpuc_arg){ARG_BYTES, size < UINT32_MAX ? size : UINT32_MAX, (uintptr_t)data};
}

/* Messages count arguments from 1, as compilers do. */
static gpuc_status find_value(const gpuc_arg *arg, const struct gp_kernel *taker, size_t number, void **value)
{
    const char *kernel = taker->name;
    if (arg->kind == ARG_BUFFER) {
        const struct gp_slot *slot = gp_handle_find(arg->bits, GP_BUFFER);
        CHECK(slot, GPUC_ERROR_INVALID_HANDLE, "%s: the buffer in argument %zu %s", kernel, number,
              gp_handle_problem(arg->bits, GP_BUFFER));
        struct gp_buffer *buffer = slot->object;
        const char *absence = buffer->elastic ? gp_buffer_absence(buffer) : NULL;
        CHECK(!absence, GPUC_ERROR_INVALID_STATE, "%s: the buffer in argument %zu %s", kernel, number, absence);
        if (buffer->context->id != taker->context->id) {
            TRY(gp_buffer_check_context(buffer));
            gp_buffer_add_guest(buffer, taker->context->device);
        }
        *value = &buffer->address;
    } else if (arg->kind == ARG_BYTES) {
        REQUIRE(arg->bits, "%s: the bytes of argument %zu are a null pointer", kernel, number);
        *value = gp_as_pointer(arg->bits);
    } else {
        REQUIRE(arg->kind == ARG_VALUE && arg->size <= sizeof arg->bits,
                "%s: argument %zu was not made by a gpuc_arg_ function", kernel, number);
        *value = (void *)&arg->bits;
    }
    return GPUC_OK;
}

gpuc_status gp_args_check(const struct gp_kernel *kernel, const gpuc_arg *args, size_t count, void **values)
{
    bool known = kernel->arg_count >= 0;
    REQUIRE(!known || count == (size_t)kernel->arg_count, "%s: %zu arguments were given, the kernel takes %d",
            kernel->name, count, kernel->arg_count);
    CHECK(count <= GPUC_MAX_ARGS, GPUC_ERROR_LIMIT, "%s: %zu arguments were given, and the limit is %d", kernel->name,
          count, GPUC_MAX_ARGS);
    REQUIRE(args || !count, "%s: `args` is a null pointer", kernel->name);
    for (size_t i = 0; i < count; i++) {
        TRY(find_value(&args[i], kernel, i + 1, &values[i]));
        REQUIRE(!known || args[i].size == kernel->arg_sizes[i], "%s: argument %zu is %u bytes, the kernel takes %u",
                kernel->name, i + 1, args[i].size, kernel->arg_sizes[i]);
    }
    return GPUC_OK;
}
