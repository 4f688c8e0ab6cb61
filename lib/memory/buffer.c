/* What all buffers have in common, whatever their memory. */
#include "memory/buffer.h"

#include "base/desc.h"
#include "memory/graph_allocation.h"
#include "memory/range.h"
#include "memory/vmm_buffer.h"

_Atomic uint64_t gp_unmap_count, gp_revoke_count;

const char *gp_kind_name(gpuc_memory_kind kind)
{
    static const char *const names[] = {
#define NAME(constant) [constant] = #constant
        NAME(GPUC_MEMORY_DEFAULT),   NAME(GPUC_MEMORY_DEVICE),  NAME(GPUC_MEMORY_VMM),
        NAME(GPUC_MEMORY_POOL),      NAME(GPUC_MEMORY_PINNED),  NAME(GPUC_MEMORY_HOST_VMM),
        NAME(GPUC_MEMORY_HOST_POOL), NAME(GPUC_MEMORY_MANAGED), NAME(GPUC_MEMORY_PAGEABLE),
    };
    if ((uint32_t)kind >= GPUC_MEMORY_SHAREABLE && kind % GPUC_MEMORY_SHAREABLE == 0)
        return "a flag, which goes in `flags`";
    return (size_t)kind < GP_COUNT(names) ? names[kind] : "not a gpuc_memory_kind";
}

gpuc_status gp_check_flags(gpuc_memory_kind kind, uint32_t flags, uint32_t allowed)
{
    static const char *const names[] = {"SHAREABLE", "COMPRESSIBLE", "RDMA", "WRITE_COMBINED", "READ_ONLY"};
    for (size_t bit = 0; bit < GP_COUNT(names); bit++)
        REQUIRE(!(flags & ~allowed & (uint32_t)GPUC_MEMORY_SHAREABLE << bit), "GPUC_MEMORY_%s does not go with %s",
                names[bit], gp_kind_name(kind));
    return GPUC_OK;
}

gpuc_status gp_buffer_new(const struct gp_class *class, void *parent, struct gp_context *context, gpuc_memory_kind kind,
                          void *out)
{
    TRY(gp_object_create(class, parent, out));
    struct gp_buffer *buffer = *(void **)out;
    buffer->root = buffer;
    buffer->context = context;
    buffer->kind = kind;
    buffer->device = context->device;
    return GPUC_OK;
}

void gp_buffer_place(struct gp_buffer *buffer, CUdeviceptr address, size_t size)
{
    buffer->address = address;
    atomic_store_explicit(&buffer->size, size, memory_order_relaxed);
    if (gp_kind_is_host(buffer->kind) || buffer->kind == GPUC_MEMORY_MANAGED)
        buffer->pointer = gp_as_pointer(address);
}

gpuc_status gp_buffer_view(void *parent, struct gp_context *context, gpuc_memory_kind kind, CUdeviceptr address,
                           size_t size, struct gp_buffer **out)
{
    static const struct gp_class view_class = {GP_BUFFER, sizeof(struct gp_buffer), NULL};
    TRY(gp_buffer_new(&view_class, parent, context, kind, out));
    gp_buffer_place(*out, address, size);
    return GPUC_OK;
}

static gpuc_status check_bounds(const struct gp_buffer *buffer, size_t offset, size_t size, const char *role)
{
    CHECK(gp_fits(offset, size, gp_buffer_size(buffer)), GPUC_ERROR_OUT_OF_BOUNDS,
          "%zu bytes at offset %zu do not fit in the %s, which has %zu", size, offset, role, gp_buffer_size(buffer));
    return GPUC_OK;
}

gpuc_status gp_buffer_slice(struct gp_buffer *buffer, size_t offset, size_t size, struct gp_buffer **out)
{
    TRY(check_bounds(buffer, offset, size, "buffer"));
    TRY(gp_buffer_view(buffer->root, buffer->context, buffer->kind, buffer->address + offset, size, out));
    struct gp_buffer *slice = *out;
    slice->pointer = buffer->pointer ? (char *)buffer->pointer + offset : NULL;
    slice->root = buffer->root;
    slice->range = buffer->range;
    slice->flags = buffer->flags;
    slice->device = buffer->device;
    slice->elastic = buffer->elastic;
    slice->graph = buffer->graph;
    return GPUC_OK;
}

void gp_buffer_add_guest(const struct gp_buffer *buffer, int device)
{
    *(buffer->range ? &buffer->range->guests : &buffer->root->guests) |= GP_DEVICE_BIT(device);
}

const char *gp_buffer_absence(const struct gp_buffer *buffer)
{
    if (buffer->root->borrowed)
        return gp_borrowed_absence(buffer->root->borrowed);
    size_t size = gp_buffer_size(buffer);
    if (size && buffer->address + size > buffer->root->address + gp_buffer_size(buffer->root))
        return "is a slice of bytes that were given back when its buffer shrank";
    if (!size || !gp_range_find(buffer->range, buffer->address + size - 1, 1, GP_UNMAPPED))
        return NULL;
    return buffer->root == buffer ? "is asleep; wake it first"
                                  : "is a slice of a buffer that is asleep, or was destroyed in its sleep";
}

const char *gp_buffer_restriction(const struct gp_buffer *buffer, const struct gp_submission *work)
{
    bool is_own = work->refs && work->refs->graph == buffer->graph;
    if (!is_own && buffer->root->is_kept) /* another graph is checked when it runs */
        return work->refs || buffer->root->is_allocated
                   ? NULL
                   : "is a graph's allocation that is freed, or whose exec has not run";
    if (!is_own)
        return "is a graph's allocation, which exists only for the nodes of that graph";
    return buffer->root->freed && !work->refs->is_scratch ? "has been freed by an earlier node" : NULL;
}

gpuc_status gp_buffer_check(const struct gp_buffer *buffer, size_t offset, size_t size, const char *role)
{
    TRY(check_bounds(buffer, offset, size, role));
    TRY(gp_buffer_check_context(buffer));
    CHECK(!gp_borrowed_absence(buffer->root->borrowed), GPUC_ERROR_INVALID_STATE, "the %s %s", role,
          gp_buffer_absence(buffer));
    if (!buffer->range)
        return GPUC_OK;
    CUdeviceptr closed = gp_range_find(buffer->range, buffer->address + offset, size, GP_CLOSED);
    CHECK(!closed, GPUC_ERROR_NOT_PERMITTED, "no device has access at offset %llu of the %s", closed - buffer->address,
          role);
    CUdeviceptr hole = gp_range_find(buffer->range, buffer->address + offset, size, GP_UNMAPPED);
    const struct gp_buffer *root = buffer->root;
    if (!hole && (!buffer->elastic || !size || buffer->address + offset + size <= root->address + gp_buffer_size(root)))
        return GPUC_OK;
    const char *absence = buffer->elastic ? gp_buffer_absence(buffer) : NULL;
    CHECK(!absence, GPUC_ERROR_INVALID_STATE, "the %s %s", role, absence);
    return FAIL(GPUC_ERROR_OUT_OF_BOUNDS, "nothing is mapped at offset %llu of the %s", hole - buffer->address, role);
}

unsigned gp_buffer_piece_kinds(const struct gp_buffer *buffer)
{
    return buffer->range ? buffer->range->piece_kinds : buffer->root->piece_kinds;
}

bool gp_buffer_is_on_host(const struct gp_buffer *buffer)
{
    return gp_kind_is_host(buffer->kind) || gp_buffer_piece_kinds(buffer) & GP_HOST_PIECES;
}

gpuc_status gp_buffer_note_use(struct gp_buffer *buffer, const struct gp_submission *work, size_t start, size_t end)
{
    if (work->refs) {
        const struct gp_run_hook *hook =
            buffer->graph && buffer->graph != work->refs->graph ? &gp_uses_kept_allocation : NULL;
        return gp_graph_refs_add(work->refs, (struct gp_graph_ref){&buffer->object, start, end, NULL, hook});
    }
    CHECK(!atomic_load_explicit(&buffer->is_handed_on, memory_order_relaxed), GPUC_ERROR_INVALID_STATE,
          "the buffer is a slot of a channel that has been published or released; acquire it first");
    if (work->traits & GP_RECORDABLE && (buffer->kind == GPUC_MEMORY_POOL || buffer->kind == GPUC_MEMORY_HOST_POOL)) {
        uint64_t serial = work->stream->origin->serial, seen = buffer->root->recorded_on;
        if (seen != serial && (seen || !atomic_compare_exchange_strong(&buffer->root->recorded_on, &seen, serial)))
            atomic_store_explicit(&buffer->root->recorded_on, GP_ANY_STREAM, memory_order_relaxed);
    }
    return GPUC_OK;
}

gpuc_status gp_buffer_use(struct gp_buffer *buffer, const struct gp_submission *work, enum gp_use use, size_t offset,
                          size_t size, const char *role)
{
    CHECK(use == GP_READ || !(buffer->flags & GPUC_MEMORY_READ_ONLY), GPUC_ERROR_NOT_PERMITTED, "the %s is read-only",
          role);
    TRY(gp_buffer_check(buffer, offset, size, role));
    const char *restriction = buffer->graph ? gp_buffer_restriction(buffer, work) : NULL;
    CHECK(!restriction, GPUC_ERROR_INVALID_STATE, "the %s %s", role, restriction);
    if (buffer->context->id != work->context->id)
        gp_buffer_add_guest(buffer, work->context->device);
    return gp_buffer_note_use(buffer, work, offset, offset + size);
}

gpuc_status gpuc_buffer_slice(gpuc_buffer handle, size_t offset, size_t size, gpuc_buffer *out)
{
    OUTPUT(out);
    RESOLVE(buffer, buffer, handle);
    OWNED(struct gp_buffer) slice = NULL;
    TRY(gp_buffer_slice(buffer, offset, size, &slice));
    TELL_SIMULATOR(.kind = GP_NOTE_SLICED, .address = slice->address, .size = size);
    return gp_handle_publish(&slice, &out->id);
}

gpuc_status gpuc_buffer_destroy(gpuc_buffer handle)
{
    if (!handle.id)
        return GPUC_OK;
    RESOLVE(buffer, buffer, handle);
    REQUIRE(!buffer->lent,
            "the buffer is a slot of a channel, or was lent by a map or an acquire, and goes with its owner");
    return gp_handle_destroy(handle.id, GP_BUFFER);
}

gpuc_status gpuc_buffer_get_info(gpuc_buffer handle, gpuc_buffer_info *out)
{
    OUTPUT_INFO(gpuc_buffer_info, out);
    RESOLVE(buffer, buffer, handle);
    const struct gp_vmm_buffer *vmm = gp_as_vmm_buffer(buffer), *root = gp_as_vmm_buffer(buffer->root);
    size_t size = gp_buffer_size(buffer);
    gpuc_buffer_info info = {
        .flags = buffer->flags | (root && root->asleep ? GPUC_BUFFER_ASLEEP : 0),
        .kind = buffer->kind,
        .device = buffer->device,
        .size = size,
        .capacity = vmm ? vmm->capacity : size,
        .resident = vmm ? vmm->resident : size,
        .pitch = buffer->pitch,
        .rows = buffer->rows,
    };
    WRITE_INFO(out, info);
    return GPUC_OK;
}

gpuc_status gpuc_buffer_get_address(gpuc_buffer handle, gpuc_address *address)
{
    OUTPUT(address);
    RESOLVE(buffer, buffer, handle);
    *address = buffer->address;
    atomic_store_explicit(&buffer->root->recorded_on, GP_ANY_STREAM, memory_order_relaxed);
    return GPUC_OK;
}

gpuc_status gpuc_buffer_get_pointer(gpuc_buffer handle, void **pointer)
{
    OUTPUT(pointer);
    RESOLVE(buffer, buffer, handle);
    REQUIRE(buffer->pointer, "the buffer is %s, which the CPU cannot reach; use gpuc_buffer_read()",
            gp_kind_name(buffer->kind));
    TRY(gp_buffer_check(buffer, 0, gp_buffer_size(buffer), "buffer"));
    *pointer = buffer->pointer;
    return GPUC_OK;
}
