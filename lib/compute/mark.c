/*
 * A mark has the 128 bits of any argument. They hold an offset and a size of 41 bits each, and so only the slot of the
 * handle and 20 bits of its generation: a destroyed handle passes if its slot has been used again exactly 2^20 times.
 */
#include "compute/mark.h"

enum { ID_BITS = 44, NUMBER_BITS = 41, LOW_OFFSET_BITS = 64 - ID_BITS, TAG_BITS = 2 };

#define MASK(bits) (((uint64_t)1 << (bits)) - 1)
#define LARGEST MASK(NUMBER_BITS)

/* The tag lies in bits 6 and 7 of the word that `kind` and `size` make. */
static gpuc_arg pack(gpuc_buffer buffer, size_t offset, size_t size, uint32_t tag)
{
    if (buffer.id >> GP_KIND_SHIFT != GP_BUFFER) /* the launch will say what it is */
        return gpuc_arg_buffer(buffer);
    offset = offset < LARGEST ? offset : LARGEST;
    uint64_t rest = (offset >> LOW_OFFSET_BITS) << NUMBER_BITS | (size < LARGEST ? size : LARGEST);
    uint64_t word = rest >> 6 << (6 + TAG_BITS) | tag | (rest & MASK(6));
    return (gpuc_arg){(uint32_t)word, word >> 32, offset << ID_BITS | (buffer.id & MASK(ID_BITS))};
}

gpuc_arg gpuc_arg_reads(gpuc_buffer buffer, size_t offset, size_t size)
{
    return pack(buffer, offset, size, GP_ARG_MARK);
}

gpuc_arg gpuc_arg_writes(gpuc_buffer buffer, size_t offset, size_t size)
{
    return pack(buffer, offset, size, GP_ARG_MARK | GP_ARG_WRITES);
}

/* Gives the handle, with the rest of its generation from its slot. */
static uint64_t unpack(const gpuc_arg *arg, struct gp_mark *mark)
{
    uint64_t word = (uint64_t)arg->size << 32 | arg->kind, rest = word >> (6 + TAG_BITS) << 6 | (word & MASK(6));
    mark->offset = (rest >> NUMBER_BITS) << LOW_OFFSET_BITS | arg->bits >> ID_BITS;
    mark->size = rest & LARGEST;
    mark->use = arg->kind & GP_ARG_WRITES ? GP_WRITE : GP_READ;
    const struct gp_slot *slot = gp_handle_slot(arg->bits);
    uint64_t now = slot ? atomic_load_explicit(&slot->id, memory_order_relaxed) : 0;
    return (uint64_t)GP_BUFFER << GP_KIND_SHIFT | (now & MASK(GP_KIND_SHIFT) & ~MASK(ID_BITS)) |
           (arg->bits & MASK(ID_BITS));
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
    uint64_t id = unpack(arg, mark);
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
        struct gp_arg_place place = {owner, "mark", i + 1};
        struct gp_mark mark;
        if (gp_arg_is_buffer(&marks[i]))
            TRY(gp_arg_find_buffer(marks[i].bits, place, &mark.buffer));
        REQUIRE(gp_arg_is_mark(&marks[i]), "%s: mark %zu was not made by gpuc_arg_reads() or gpuc_arg_writes()", owner,
                i + 1);
        TRY(gp_mark_check(&marks[i], place, work, &mark));
    }
    return GPUC_OK;
}

static struct gp_buffer *buffer_or_null(uint64_t id)
{
    const struct gp_slot *slot = gp_handle_find(id, GP_BUFFER);
    return slot ? slot->object : NULL;
}

bool gp_marks_name(const gpuc_arg *marks, size_t count, uint64_t id)
{
    const struct gp_buffer *buffer = buffer_or_null(id);
    for (size_t i = 0; buffer && i < count; i++) {
        const struct gp_buffer *marked = buffer_or_null(unpack(&marks[i], &(struct gp_mark){0}));
        if (marked && marked->root == buffer->root)
            return true;
    }
    return false;
}

bool gp_mark_add_to(const gpuc_arg *arg, struct gp_call_bytes *bytes)
{
    struct gp_mark mark;
    const struct gp_buffer *buffer = buffer_or_null(unpack(arg, &mark));
    return buffer && gp_buffer_add_to(buffer, mark.use, mark.offset, mark.size, bytes);
}
