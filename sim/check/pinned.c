/* Finds pinned or managed memory that the host changes under a queued copy, by a hash of its bytes. */
#include "check/check.h"

#include <stdio.h>

/* Null unless the box is in memory that the host can write. A mapping may be closed to it, or shared. */
static const struct region *host_region_of(const struct box *box)
{
    const struct region *region = box->address ? sim_region_at(box->address) : NULL;
    return region && region->device == ON_HOST && !region->physical ? region : NULL;
}

uint64_t sim_hash_of(const struct box *box)
{
    uint64_t hash = 0;
    for (size_t row = 0; row < box->height * box->depth; row++) {
        const char *at = HOST_OF(sim_row_of(box, row)), *end = at + box->width;
        for (uint64_t word; end - at >= (ptrdiff_t)sizeof word; at += sizeof word) {
            memcpy(&word, at, sizeof word);
            hash = (hash ^ hash >> 32 ^ word) * 0x9e3779b97f4a7c15;
        }
        hash = ptx_hash(hash, (struct ptx_text){at, end - at});
    }
    return hash;
}

static bool is_watched(const struct op *op)
{
    return op->type == CU_GRAPH_NODE_TYPE_MEMCPY && !(sim_settings[SETTING_ALLOW] & ALLOW_RACES);
}

/* A running kernel's writes are noted only at its end, and so after this. */
void sim_note_host_bytes(struct op *op)
{
    for (int i = 0; i < 2 && is_watched(op); i++) {
        const struct box *box = i ? &op->to : &op->from;
        op->host_hashes[i] = host_region_of(box) && !host_region_of(box)->kernels ? sim_hash_of(box) : 0;
    }
}

void sim_note_device_write(CUdeviceptr address, size_t size, const struct ptx_footprint *footprint)
{
    for (CUstream stream = sim_streams; stream; stream = stream->next)
        for (struct op *op = stream->first; op; op = op->next)
            for (int i = 0; i < 2; i++) {
                const struct box *box = i ? &op->to : &op->from;
                CUdeviceptr end = op->host_hashes[i] ? box->address + sim_extent_of(box) : 0;
                if (address < end && box->address < address + size &&
                    (!footprint || ptx_next_run(footprint, box->address, end, &(struct ptx_run){0})))
                    op->host_hashes[i] = 0;
            }
}

/* The host may have changed the bytes in good order if the stream has had a signal. */
void sim_check_host_bytes(const struct op *op)
{
    for (int i = 0; i < 2 && is_watched(op) && op->stream->signalled_at < op->queued_at; i++) {
        const struct box *box = i ? &op->to : &op->from;
        const struct region *region = op->host_hashes[i] ? host_region_of(box) : NULL;
        if (!region || region->kernels || sim_hash_of(box) == op->host_hashes[i])
            continue;
        char text[PTX_REPORT_SIZE];
        snprintf(text, sizeof text,
                 "race with the host, which has changed the %s of a queued copy\n  %zu bytes at offset %llu of %s\n"
                 "  wait for the copy, or for an event after it, before the memory is used again",
                 i ? "target" : "source", sim_extent_of(box), box->address - region->address,
                 sim_name_region(region).text);
        uint64_t place = (uintptr_t)(region->origin ? (const void *)region->origin : region) + i;
        sim_found_in(op, &(struct ptx_finding){PTX_FOUND_STREAM_RACE, "", place, text});
    }
}
