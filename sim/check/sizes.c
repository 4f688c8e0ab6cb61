#include "check/check.h"

#include <stdio.h>

void sim_note_size(CUdeviceptr address, size_t size, bool is_late)
{
    struct buffer_note *note = sim_note_of_reservation(address);
    if (!note)
        return;
    if (size < note->size) {
        note->shrunk_at = ++sim_time;
        note->late_until = is_late ? sim_syncs + 1 : 0;
    }
    note->address = address;
    note->size = size;
    note->largest = size > note->largest ? size : note->largest;
}

/* A slice's label is not that of its allocation. */
void sim_note_label(CUdeviceptr address, size_t size, const char *label)
{
    struct buffer_note *note = sim_note_of_reservation(address);
    struct region *region = sim_region_at(address);
    char **text = note && note->address == address && note->size == size         ? &note->label
                  : region && region->address == address && region->size == size ? &region->label
                                                                                 : NULL;
    if (text)
        *text = memcpy(ptx_resize(*text, strlen(label) + 1), label, strlen(label) + 1);
}

static const struct buffer_note *note_of(const struct region *region)
{
    const struct buffer_note *note = region->physical ? sim_note_of_reservation(region->address) : NULL;
    return note && note->address ? note : NULL;
}

struct phrase sim_name_region(const struct region *region)
{
    struct phrase name;
    const struct buffer_note *note = note_of(region);
    const char *label = note ? note->label : region->label;
    if (region->variable)
        snprintf(name.text, sizeof name.text, "%.400s (%zu bytes)", ptx_name_symbol(region->variable).text,
                 region->size);
    else if (note && region->address != note->address)
        snprintf(name.text, sizeof name.text, "the piece from offset %llu of %s%.400s (%zu bytes)",
                 region->address - note->address, label ? "the buffer " : "a buffer", label ? label : "", note->size);
    else
        snprintf(name.text, sizeof name.text, "%s%.400s (%zu bytes)", label ? "the buffer " : "an allocation",
                 label ? label : "", note ? note->size : region->size);
    return name;
}

/* Work from before a shrink still has the bytes. */
bool sim_keep_to_size(const struct op *op, const struct region *region, uint64_t address, struct ptx_span *span,
                      char *why, size_t why_size)
{
    const struct buffer_note *note = note_of(region);
    if (!note)
        return true;
    const struct op *queued = op->stream->first;
    size_t size = queued->queued_at > note->shrunk_at && queued->syncs >= note->late_until ? note->size : note->largest;
    if (address - note->address >= size) {
        snprintf(why, why_size, "is out of bounds, at offset %llu of %s%.400s (%zu bytes), in what it is rounded up to",
                 address - note->address, note->label ? "the buffer " : "a buffer", note->label ? note->label : "",
                 size);
        return false;
    }
    sim_narrow_span(span, note->address, note->address + size);
    return true;
}
