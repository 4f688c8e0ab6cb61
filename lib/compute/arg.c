/* Kernel arguments. */
#include "compute/arg.h"

#include "compute/mark.h"
#include "memory/resource.h"

#include <gpuc/values.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_HIGH_BITS = UINT32_MAX >> 8 };

_Static_assert(GPUC_KIND_I32_ == GP_VALUE_KIND(GP_I32) && GPUC_KIND_I64_ == GP_VALUE_KIND(GP_I64) &&
                   GPUC_KIND_F32_ == GP_VALUE_KIND(GP_F32) && GPUC_KIND_F64_ == GP_VALUE_KIND(GP_F64) &&
                   GPUC_KIND_BUFFER_ == GP_ARG_BUFFER,
               "gpuc/values.h makes these itself");

static gpuc_arg by_value(const void *value, uint32_t size, uint32_t type)
{
    gpuc_arg arg = {GP_VALUE_KIND(type), size, 0};
    memcpy(&arg.bits, value, size);
    return arg;
}

gpuc_arg gpuc_arg_i8(int8_t value)
{
    return by_value(&value, sizeof value, GP_I8);
}

gpuc_arg gpuc_arg_u8(uint8_t value)
{
    return by_value(&value, sizeof value, GP_I8);
}

gpuc_arg gpuc_arg_i16(int16_t value)
{
    return by_value(&value, sizeof value, GP_I16);
}

gpuc_arg gpuc_arg_u16(uint16_t value)
{
    return by_value(&value, sizeof value, GP_U16);
}

gpuc_arg gpuc_arg_i32(int32_t value)
{
    return by_value(&value, sizeof value, GP_I32);
}

gpuc_arg gpuc_arg_u32(uint32_t value)
{
    return by_value(&value, sizeof value, GP_I32);
}

gpuc_arg gpuc_arg_i64(int64_t value)
{
    return by_value(&value, sizeof value, GP_I64);
}

gpuc_arg gpuc_arg_u64(uint64_t value)
{
    return by_value(&value, sizeof value, GP_I64);
}

gpuc_arg gpuc_arg_f32(float value)
{
    return by_value(&value, sizeof value, GP_F32);
}

gpuc_arg gpuc_arg_f64(double value)
{
    return by_value(&value, sizeof value, GP_F64);
}

/* A float of 16 bits, with that many of them for the fraction. Ties go to even. */
static gpuc_arg narrowed(float value, int fraction_bits, uint32_t type)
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
    return by_value(&(uint16_t){result | bits >> 31 << 15}, 2, type);
}

gpuc_arg gpuc_arg_f16(float value)
{
    return narrowed(value, 10, GP_F16);
}

gpuc_arg gpuc_arg_bf16(float value)
{
    return narrowed(value, 7, GP_BF16);
}

gpuc_arg gpuc_arg_address(gpuc_address address)
{
    return (gpuc_arg){GP_VALUE_KIND(GP_I64) | GP_VALUE_IS_ADDRESS, sizeof address, address};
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

static COLD gpuc_status wrong_type(const struct gp_kernel *kernel, size_t index, uint32_t type)
{
    const struct gp_param *param = &kernel->params[index];
    const char *given = type == GP_POINTER         ? "a buffer"
                        : type == GP_OBJECT_ID     ? "a texture or a surface"
                        : type == GP_F16           ? "a __half"
                        : type == GP_BF16          ? "a __nv_bfloat16"
                        : type & (GP_F32 | GP_F64) ? "a float"
                                                   : "an integer";
    const char *taken = param->kind == GPUC_PARAM_INTEGER              ? "an integer"
                        : param->kind == GPUC_PARAM_POINTER            ? "a pointer"
                        : param->kind == GPUC_PARAM_INTEGER_OR_POINTER ? "an integer or a pointer"
                        : param->kind == GPUC_PARAM_BFLOAT16           ? "a __nv_bfloat16"
                        : param->size == 2                             ? "a __half"
                        : param->size == 8                             ? "a float (a double)"
                                                                       : "a float";
    return FAIL(GPUC_ERROR_INVALID_ARGUMENT,
                "%s: argument %zu is %s, the kernel takes %s; convert it, or for raw bits use gpuc_arg_bytes()",
                kernel->name, index + 1, given, taken);
}

/* `type` is 0 for bytes, which may be anything. */
static gpuc_status check_param(const struct gp_kernel *kernel, size_t index, uint32_t size, uint32_t type)
{
    if (GP_UNLIKELY(!kernel->params))
        return GPUC_OK;
    const struct gp_param *param = &kernel->params[index];
    REQUIRE(size == param->size, "%s: argument %zu is %u bytes, the kernel takes %u", kernel->name, index + 1, size,
            param->size);
    return GP_UNLIKELY(type & ~param->types) ? wrong_type(kernel, index, type) : GPUC_OK;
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

/* Each kind checks its own parameter, so that buffers and values take one straight path each. */
static gpuc_status check_arg(const struct gp_kernel *kernel, size_t index, const gpuc_arg *arg,
                             const struct gp_submission *work, void **value, CUdeviceptr *address)
{
    if (GP_LIKELY(gp_arg_is_buffer(arg))) {
        TRY(find_address(arg, (struct gp_arg_place){kernel->name, "argument", index + 1}, work, address));
        *value = address;
        return check_param(kernel, index, sizeof *address, GP_POINTER);
    }
    if (GP_LIKELY(gp_arg_is_value(arg) && arg->size <= sizeof arg->bits)) {
        *value = (void *)&arg->bits;
        return check_param(kernel, index, arg->size, arg->kind >> GP_TYPE_SHIFT);
    }
    TRY(find_other(arg, kernel->name, index + 1, work, value, address));
    bool is_id = arg->kind == GP_ARG_RESOURCE + GP_TEXTURE || arg->kind == GP_ARG_RESOURCE + GP_SURFACE;
    return check_param(kernel, index, gp_arg_size(arg), gp_arg_is_mark(arg) ? GP_POINTER : is_id ? GP_OBJECT_ID : 0);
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
