/* Kernel arguments. */
#include "compute/arg.h"

#include "compute/mark.h"
#include "memory/resource.h"

#include <gpuc/tensor_map.h>
#include <gpuc/texture.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_HIGH_BITS = UINT32_MAX >> 8 };

static gpuc_arg by_value(const void *value, uint32_t size, uint32_t traits)
{
    gpuc_arg arg = {GP_ARG_VALUE | traits, size, 0};
    memcpy(&arg.bits, value, size);
    return arg;
}

gpuc_arg gpuc_arg_i8(int8_t value)
{
    return by_value(&value, sizeof value, GP_VALUE_IS_CHECKED);
}

gpuc_arg gpuc_arg_u8(uint8_t value)
{
    return by_value(&value, sizeof value, GP_VALUE_IS_CHECKED);
}

gpuc_arg gpuc_arg_i16(int16_t value)
{
    return by_value(&value, sizeof value, GP_VALUE_IS_CHECKED);
}

gpuc_arg gpuc_arg_u16(uint16_t value)
{
    return by_value(&value, sizeof value, GP_VALUE_IS_CHECKED);
}

gpuc_arg gpuc_arg_i32(int32_t value)
{
    return by_value(&value, sizeof value, 0);
}

gpuc_arg gpuc_arg_u32(uint32_t value)
{
    return by_value(&value, sizeof value, 0);
}

gpuc_arg gpuc_arg_i64(int64_t value)
{
    return by_value(&value, sizeof value, 0);
}

gpuc_arg gpuc_arg_u64(uint64_t value)
{
    return by_value(&value, sizeof value, 0);
}

gpuc_arg gpuc_arg_f32(float value)
{
    return by_value(&value, sizeof value, GP_VALUE_IS_FLOAT);
}

gpuc_arg gpuc_arg_f64(double value)
{
    return by_value(&value, sizeof value, GP_VALUE_IS_FLOAT);
}

/* A float of 16 bits, with that many of them for the fraction. Ties go to even. */
static gpuc_arg narrowed(float value, int fraction_bits)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    int bias = (1 << (14 - fraction_bits)) - 1, exponent = (int)(bits >> 23 & 0xff);
    uint64_t infinity = (uint64_t)(2 * bias + 1) << fraction_bits, whole = (bits & 0x7fffff) | (exponent ? 1 << 23 : 0);
    exponent += !exponent + bias - 127;
    int dropped = MIN(23 - fraction_bits + MAX(1 - exponent, 0), 32);
    uint64_t result = (whole + (1ULL << (dropped - 1)) - 1 + (whole >> dropped & 1)) >> dropped;
    result += (uint64_t)MAX(exponent - 1, 0) << fraction_bits;
    result = isnan(value) ? infinity | 1U << (fraction_bits - 1) : MIN(result, infinity);
    return by_value(&(uint16_t){result | bits >> 31 << 15}, 2, GP_VALUE_IS_FLOAT | GP_VALUE_IS_CHECKED);
}

gpuc_arg gpuc_arg_f16(float value)
{
    return narrowed(value, 10);
}

gpuc_arg gpuc_arg_bf16(float value)
{
    return narrowed(value, 7);
}

gpuc_arg gpuc_arg_checked(gpuc_arg arg)
{
    arg.kind |= gp_arg_is_value(&arg) ? GP_VALUE_IS_CHECKED : 0;
    return arg;
}

gpuc_arg gpuc_arg_address(gpuc_address address)
{
    return (gpuc_arg){GP_ARG_VALUE | GP_VALUE_IS_ADDRESS, sizeof address, address};
}

gpuc_arg gpuc_arg_buffer(gpuc_buffer buffer)
{
    return (gpuc_arg){GP_ARG_BUFFER, 0, buffer.id};
}

gpuc_arg gpuc_arg_buffer_at(gpuc_buffer buffer, size_t offset)
{
    size_t high = offset >> 32 < MAX_HIGH_BITS ? offset >> 32 : MAX_HIGH_BITS; /* beyond any buffer either way */
    return (gpuc_arg){high << 8 | GP_ARG_BUFFER, (uint32_t)offset, buffer.id};
}

gpuc_arg gpuc_arg_bytes(const void *data, size_t size)
{
    return (gpuc_arg){GP_ARG_BYTES, size < UINT32_MAX ? size : UINT32_MAX, (uintptr_t)data};
}

gpuc_arg gpuc_arg_tensor_map(gpuc_tensor_map map)
{
    return (gpuc_arg){GP_ARG_RESOURCE + GP_TENSOR_MAP, sizeof(CUtensorMap), map.id};
}

gpuc_arg gpuc_arg_texture(gpuc_texture texture)
{
    return (gpuc_arg){GP_ARG_RESOURCE + GP_TEXTURE, sizeof(CUtexObject), texture.id};
}

gpuc_arg gpuc_arg_surface(gpuc_surface surface)
{
    return (gpuc_arg){GP_ARG_RESOURCE + GP_SURFACE, sizeof(CUsurfObject), surface.id};
}

/* Messages count arguments from 1, as compilers do. */
static __attribute__((noinline)) gpuc_status find_resource(const gpuc_arg *arg, const char *kernel, size_t number,
                                                           const struct gp_submission *work, void **value)
{
    enum gp_kind kind = arg->kind - GP_ARG_RESOURCE;
    REQUIRE(gp_is_resource(kind) && kind != GP_ARRAY, "%s: argument %zu was not made by a gpuc_arg_ function", kernel,
            number);
    MENTION(resource, arg->bits);
    const struct gp_slot *slot = gp_handle_find(arg->bits, kind);
    CHECK(slot, GPUC_ERROR_INVALID_HANDLE, "%s: the %s in argument %zu %s", kernel, gp_handle_name(kind), number,
          gp_handle_problem(arg->bits, kind));
    struct gp_resource *resource = slot->object;
    REQUIRE(kind == GP_TENSOR_MAP || resource->context->id == work->context->id,
            "%s: the %s in argument %zu belongs to another context", kernel, gp_handle_name(kind), number);
    const char *absence = gp_borrowed_absence(resource->borrowed);
    CHECK(!absence, GPUC_ERROR_INVALID_STATE, "%s: the array in argument %zu %s", kernel, number, absence);
    if (resource->buffer)
        TRY(gp_arg_use_buffer(resource->buffer, 0, resource->end, (struct gp_arg_place){kernel, "argument", number},
                              work));
    if (resource->buffer && resource->buffer->range)
        TRY(gp_buffer_check(resource->buffer, 0, resource->end, "buffer under a texture or tensor map"));
    *value = resource->value;
    return gp_submission_hold(work, resource);
}

static gpuc_status check_size(const struct gp_kernel *kernel, size_t index, uint32_t size)
{
    const uint32_t *sizes = kernel->arg_sizes;
    REQUIRE(GP_UNLIKELY(!sizes) || size == sizes[index], "%s: argument %zu is %u bytes, the kernel takes %u",
            kernel->name, index + 1, size, sizes[index]);
    return GPUC_OK;
}

static gpuc_status check_type(const struct gp_kernel *kernel, size_t index, const gpuc_arg *value)
{
    bool is_float = value->kind & GP_VALUE_IS_FLOAT;
    REQUIRE(GP_UNLIKELY(!(value->kind & GP_VALUE_IS_CHECKED) || !kernel->signature) ||
                kernel->signature[index] != (is_float ? GP_INTEGER_PARAM : GP_FLOAT_PARAM),
            "%s: argument %zu is %s, the kernel takes %s", kernel->name, index + 1, is_float ? "a float" : "an integer",
            is_float ? "an integer or a pointer" : "a float");
    return GPUC_OK;
}

static gpuc_status find_address(const gpuc_arg *arg, struct gp_arg_place place, const struct gp_submission *work,
                                CUdeviceptr *address)
{
    MENTION(buffer, arg->bits);
    struct gp_buffer *buffer;
    TRY(gp_arg_find_buffer(arg->bits, place, &buffer));
    size_t offset = (size_t)(arg->kind >> 8) << 32 | arg->size;
    *address = buffer->address + offset;
    return gp_arg_use_buffer(buffer, offset, offset, place, work);
}

static gpuc_status find_other(const gpuc_arg *arg, const char *kernel, size_t number, const struct gp_submission *work,
                              void **value, CUdeviceptr *address)
{
    if (gp_arg_is_mark(arg)) {
        struct gp_mark mark;
        TRY(gp_mark_check(arg, (struct gp_arg_place){kernel, "argument", number}, work, &mark));
        *address = mark.buffer->address + mark.offset;
        *value = address;
        return GPUC_OK;
    }
    if (arg->kind == GP_ARG_BYTES) {
        REQUIRE(arg->bits, "%s: the bytes of argument %zu are a null pointer", kernel, number);
        *value = gp_as_pointer(arg->bits);
        return GPUC_OK;
    }
    /* A copy, so that the caller's stays in registers. */
    struct gp_submission copy = {
        .context = work->context, .refs = work->refs, .stream = work->stream, .traits = work->traits};
    return find_resource(arg, kernel, number, &copy, value);
}

/* Each kind checks its own size, so that buffers and values take one straight path each. */
static gpuc_status check_arg(const struct gp_kernel *kernel, size_t index, const gpuc_arg *arg,
                             const struct gp_submission *work, void **value, CUdeviceptr *address)
{
    if (GP_LIKELY(gp_arg_is_buffer(arg))) {
        TRY(find_address(arg, (struct gp_arg_place){kernel->name, "argument", index + 1}, work, address));
        *value = address;
        return check_size(kernel, index, sizeof *address);
    }
    if (GP_LIKELY(gp_arg_is_value(arg) && arg->size <= sizeof arg->bits)) {
        *value = (void *)&arg->bits;
        TRY(check_size(kernel, index, arg->size));
        return check_type(kernel, index, arg);
    }
    TRY(find_other(arg, kernel->name, index + 1, work, value, address));
    return check_size(kernel, index, gp_arg_size(arg));
}

gpuc_status gp_args_check(const struct gp_kernel *kernel, const gpuc_arg *args, size_t count,
                          const struct gp_submission *work, void **values, CUdeviceptr *addresses)
{
    REQUIRE(GP_UNLIKELY(kernel->arg_count < 0) || count == (size_t)kernel->arg_count,
            "%s: %zu arguments were given, the kernel takes %d", kernel->name, count, kernel->arg_count);
    CHECK(count <= GPUC_MAX_ARGS, GPUC_ERROR_LIMIT, "%s: %zu arguments were given, and the limit is %d", kernel->name,
          count, GPUC_MAX_ARGS);
    REQUIRE(args || !count, "%s: `args` is a null pointer", kernel->name);
    for (size_t i = 0; i < count; i++)
        TRY(check_arg(kernel, i, &args[i], work, &values[i], &addresses[i]));
    return GPUC_OK;
}
