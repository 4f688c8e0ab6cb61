#include "compute/mark.h"

#define LARGEST GP_LOW_BITS(GP_MARK_NUMBER_BITS)
#define ID_MASK GP_LOW_BITS(GP_MARK_ID_BITS)

static gpuc_arg pack(gpuc_buffer buffer, size_t offset, size_t size, uint32_t tag)
{
    if (buffer.id >> GP_KIND_SHIFT != GP_BUFFER) /* the launch will say what it is */
        return gpuc_arg_buffer(buffer);
    offset = offset < LARGEST ? offset : LARGEST;
    uint64_t rest = (offset >> GP_MARK_LOW_OFFSET_BITS) << GP_MARK_NUMBER_BITS | (size < LARGEST ? size : LARGEST);
    uint64_t word = rest >> 6 << 8 | tag | (rest & GP_LOW_BITS(6));
    return (gpuc_arg){(uint32_t)word, word >> 32, offset << GP_MARK_ID_BITS | (buffer.id & ID_MASK)};
}

gpuc_arg gpuc_arg_reads(gpuc_buffer buffer, size_t offset, size_t size)
{
    return pack(buffer, offset, size, GP_ARG_MARK);
}

gpuc_arg gpuc_arg_writes(gpuc_buffer buffer, size_t offset, size_t size)
{
    return pack(buffer, offset, size, GP_ARG_MARK | GP_ARG_WRITES);
}

/* With the rest of its generation from its slot. */
static uint64_t handle_of(const gpuc_arg *arg)
{
    const struct gp_slot *slot = gp_handle_slot(arg->bits);
    uint64_t now = slot ? atomic_load_explicit(&slot->id, memory_order_relaxed) : 0;
    return (uint64_t)GP_BUFFER << GP_KIND_SHIFT | (now & GP_LOW_BITS(GP_KIND_SHIFT) & ~ID_MASK) | (arg->bits & ID_MASK);
}

/* True only for what needs no more checks or notes. A launch may have thousands. */
static inline bool is_plainly_right(const struct gp_mark *mark, const struct gp_submission *work)
{
    const struct gp_buffer *buffer = mark->buffer;
    return buffer && !work->refs && buffer->kind == GPUC_MEMORY_DEVICE && gp_buffer_is_plain(buffer, work->context) &&
           !(buffer->flags & GPUC_MEMORY_READ_ONLY) && mark->offset + mark->size <= gp_buffer_size(buffer);
}

gpuc_status gp_arg_find_buffer(uint64_t id, struct gp_arg_place place, struct gp_buffer **buffer)
{
    const struct gp_slot *slot = gp_handle_find(id, GP_BUFFER);
    CHECK(slot, GPUC_ERROR_INVALID_HANDLE, "%s: the buffer in %s %zu %s", place.owner, place.noun, place.number,
          gp_handle_problem(id, GP_BUFFER));
    *buffer = slot->object;
    return GPUC_OK;
}

gpuc_status gp_arg_use_buffer(struct gp_buffer *buffer, size_t start, size_t end, struct gp_arg_place place,
                              const struct gp_submission *work)
{
    const char *problem = GP_UNLIKELY(buffer->elastic) ? gp_buffer_absence(buffer)
                          : GP_UNLIKELY(buffer->graph) ? gp_buffer_restriction(buffer, work)
                                                       : NULL;
    CHECK(!problem, GPUC_ERROR_INVALID_STATE, "%s: the buffer in %s %zu %s", place.owner, place.noun, place.number,
          problem);
    CHECK(!end || end <= gp_buffer_size(buffer), GPUC_ERROR_OUT_OF_BOUNDS,
          "%s: %s %zu reaches to byte %zu of a buffer that has %zu", place.owner, place.noun, place.number, end,
          gp_buffer_size(buffer));
    if (GP_UNLIKELY(buffer->context != work->context && buffer->context->id != work->context->id)) {
        TRY(gp_buffer_check_context(buffer));
        gp_buffer_add_guest(buffer, work->context->device);
    }
    return gp_buffer_note_use(buffer, work, start, end);
}

gpuc_status gp_mark_check(const gpuc_arg *arg, struct gp_arg_place place, const struct gp_submission *work,
                          struct gp_mark *mark)
{
    *mark = gp_mark_unpack(arg);
    if (is_plainly_right(mark, work))
        return GPUC_OK;
    uint64_t id = handle_of(arg);
    MENTION(buffer, id);
    TRY(gp_arg_find_buffer(id, place, &mark->buffer));
    CHECK(mark->offset < LARGEST && mark->size < LARGEST, GPUC_ERROR_OUT_OF_BOUNDS,
          "%s: %s %zu has an offset or a size of 2 TiB or more", place.owner, place.noun, place.number);
    CHECK(mark->use == GP_READ || !(mark->buffer->flags & GPUC_MEMORY_READ_ONLY), GPUC_ERROR_NOT_PERMITTED,
          "%s: %s %zu writes a buffer that is read-only", place.owner, place.noun, place.number);
    TRY(gp_arg_use_buffer(mark->buffer, mark->offset, mark->offset + mark->size, place, work));
    bool may_have_holes = mark->buffer->range && !mark->buffer->elastic;
    return may_have_holes ? gp_buffer_check(mark->buffer, mark->offset, mark->size, "marked buffer") : GPUC_OK;
}

gpuc_status gp_marks_check(const char *owner, const gpuc_arg *marks, size_t count, const struct gp_submission *work)
{
    CHECK(count <= GPUC_MAX_MARKS, GPUC_ERROR_LIMIT, "%s: there are %zu marks, and the limit is %d", owner, count,
          GPUC_MAX_MARKS);
    REQUIRE(marks || !count, "%s: `marks` is a null pointer", owner);
    for (size_t i = 0; i < count; i++) {
        struct gp_mark mark = gp_mark_unpack(&marks[i]);
        if (gp_arg_is_mark(&marks[i]) && is_plainly_right(&mark, work))
            continue;
        struct gp_arg_place place = {owner, "mark", i + 1};
        if (gp_arg_is_buffer(&marks[i]))
            TRY(gp_arg_find_buffer(marks[i].bits, place, &mark.buffer));
        REQUIRE(gp_arg_is_mark(&marks[i]), "%s: mark %zu was not made by gpuc_arg_reads() or gpuc_arg_writes()", owner,
                i + 1);
        TRY(gp_mark_check(&marks[i], place, work, &mark));
    }
    return GPUC_OK;
}
