/* Which bytes of the device's memory hold a value. Those that the host or another process can write always do. */
#include "check/check.h"

#include <stdio.h>

struct ptx_definedness *sim_definedness_of(struct region *region)
{
    static bool is_off; /* for good, once the host has had no room to note a write */
    if (is_off || !region || sim_settings[SETTING_ALLOW] & ALLOW_UNDEFINED)
        return NULL;
    struct ptx_definedness **it = region->physical ? sim_physical_definedness(region->physical)
                                  : region->starts_undefined && !region->is_exported ? &region->definedness
                                                                                     : NULL;
    if (it && !*it && !(*it = ptx_definedness_new(region->size))) {
        sim_report("the host is out of memory, so undefined values in global memory are no longer followed");
        is_off = true;
    }
    return it ? *it : NULL;
}

/* The bytes from an address on that lie in its region. */
struct part {
    struct ptx_definedness *definedness;
    size_t offset, size;
};

static struct part part_at(CUdeviceptr address, size_t size)
{
    struct region *region = sim_region_at(address);
    size_t offset = region ? address - region->address : 0;
    return (struct part){sim_definedness_of(region), offset,
                         region && region->size - offset < size ? region->size - offset : size};
}

void sim_define(CUdeviceptr address, size_t size)
{
    for (struct part part; size; address += part.size, size -= part.size) {
        part = part_at(address, size);
        ptx_define(part.definedness, part.offset, part.size);
    }
}

void sim_copy_definedness(CUdeviceptr to, CUdeviceptr from, size_t size)
{
    for (struct part target; size; to += target.size, from += target.size, size -= target.size) {
        struct part source = part_at(from, size);
        target = part_at(to, source.size);
        ptx_copy_definedness(target.definedness, target.offset, source.definedness, source.offset, target.size);
    }
}

/* As ptx_find_undefined(), but for a copy as small as one struct it passes over holes that look like padding. */
static size_t count_defined(struct part part, const char **origin)
{
    enum { LARGEST_STRUCT = 64, ALIGNMENT = 8 };
    for (size_t at = 0;;) {
        at += ptx_find_undefined(part.definedness, part.offset + at, part.size - at, origin);
        size_t end = at + 1;
        while (end < part.size && end % ALIGNMENT &&
               !ptx_find_undefined(part.definedness, part.offset + end, 1, &(const char *){0}))
            end++;
        if (part.size > LARGEST_STRUCT || at % ALIGNMENT == 0 || end >= part.size)
            return at;
        at = end;
    }
}

bool sim_check_defined(CUdeviceptr address, size_t size)
{
    for (struct part part; size; address += part.size, size -= part.size) {
        const char *origin;
        part = part_at(address, size);
        size_t defined = count_defined(part, &origin);
        if (defined == part.size)
            continue;
        char text[PTX_REPORT_SIZE];
        struct phrase name = sim_name_memory(address);
        snprintf(text, sizeof text, "a copy to the host takes undefined bytes, from offset %zu of %s\n  %s%s",
                 part.offset + defined, name.text, origin ? "they come from " : "nobody has written them",
                 origin ? origin : "");
        sim_found(&(struct ptx_finding){PTX_FOUND_UNDEFINED_COPY, "",
                                        ptx_hash(0, ptx_text_of(origin ? origin : name.text)), text});
        return false;
    }
    return true;
}

/* The first of the writes that one of the reads, of that kind, overlaps. */
static bool find_overlap(const struct ptx_footprint *reads, enum ptx_touch touch, const struct ptx_footprint *writes,
                         struct ptx_run runs[2])
{
    for (; reads; reads = reads->next)
        for (const struct ptx_footprint *it = writes; it && reads->touch == touch; it = it->next)
            if (it->start == reads->start && (it->touch == PTX_WRITE || it->touch == PTX_STRONG_WRITE) &&
                ptx_first_overlap(reads, it, runs))
                return true;
    return false;
}

/* Two kernels that pass a flag have an order of their own. CUB's sort counts on a kernel that has exited being done. */
bool sim_check_early_reads(const struct ptx_footprint *reads, const char *reader, const struct ptx_footprint *writes,
                           const char *writer)
{
    struct ptx_run runs[2];
    if (sim_settings[SETTING_ALLOW] & ALLOW_UNDEFINED || ptx_is_of_cub(reader) ||
        find_overlap(reads, PTX_STRONG_READ, writes, runs) || find_overlap(reads, PTX_STRONG_WRITE, writes, runs) ||
        !find_overlap(reads, PTX_READ, writes, runs))
        return true;
    char text[PTX_REPORT_SIZE];
    struct phrase place = ptx_name_place(runs[0].by);
    snprintf(
        text, sizeof text,
        "a programmatic launch reads undefined bytes before its cudaGridDependencySynchronize()\n"
        "  at global address 0x%llx, in %s\n  which the kernel before it writes, %s\n  at %s\n  in kernel %s\n  at %s",
        (unsigned long long)runs[0].address, sim_name_memory(runs[0].address).text, ptx_name_symbol(writer).text,
        ptx_name_place(runs[1].by).text, ptx_name_symbol(reader).text, place.text);
    uint64_t hash = ptx_hash(ptx_hash(0, ptx_text_of(reader)), ptx_text_of(place.text));
    return sim_found(&(struct ptx_finding){PTX_FOUND_UNDEFINED, reader, hash, text});
}
