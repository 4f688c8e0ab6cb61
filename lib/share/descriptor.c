#include "share/descriptor.h"

#include "base/desc.h"
#include "memory/allocate.h"

#include <string.h>

#define MAGIC "GPUC"
enum { VERSION = 1 };

static size_t piece_offset(uint32_t index)
{
    return sizeof(struct gp_share_header) + index * sizeof(uint64_t);
}

void gp_descriptor_add_piece(gpuc_descriptor *descriptor, int fd, uint64_t size)
{
    memcpy(descriptor->bytes + piece_offset(descriptor->fd_count), &size, sizeof size);
    descriptor->fds[descriptor->fd_count++] = fd;
}

uint64_t gp_descriptor_piece_size(const gpuc_descriptor *descriptor, uint32_t index)
{
    uint64_t size;
    memcpy(&size, descriptor->bytes + piece_offset(index), sizeof size);
    return size;
}

void gp_descriptor_seal(gpuc_descriptor *descriptor, struct gp_share_header header)
{
    memcpy(header.magic, MAGIC, sizeof header.magic);
    header.version = VERSION;
    header.fd_count = descriptor->fd_count;
    header.length = descriptor->size = piece_offset(header.kind == GPUC_SHARE_VMM ? header.fd_count : 0);
    memcpy(descriptor->bytes, &header, sizeof header);
}

static gpuc_status check_pieces(const gpuc_descriptor *descriptor, const struct gp_share_header *header, size_t *total)
{
    for (uint32_t i = 0; i < header->fd_count; i++) {
        uint64_t size = gp_descriptor_piece_size(descriptor, i);
        MALFORMED_UNLESS(size && gp_fits(*total, size, GP_MAX_SIZE), "piece %u of the descriptor claims %zu bytes", i,
                         size);
        *total += size;
    }
    MALFORMED_UNLESS(gp_fits(header->offset, header->size, *total),
                     "the descriptor claims %zu bytes at offset %zu, and its pieces have %zu", header->size,
                     header->offset, *total);
    return GPUC_OK;
}

gpuc_status gp_descriptor_parse(const gpuc_descriptor *descriptor, struct gp_share_header *header, size_t *pieces_size)
{
    *pieces_size = 0;
    REQUIRE_POINTER(descriptor);
    MALFORMED_UNLESS(descriptor->size >= sizeof *header, "the descriptor is cut short: it has %u bytes of at least %zu",
                     descriptor->size, sizeof *header);
    memcpy(header, descriptor->bytes, sizeof *header);
    MALFORMED_UNLESS(memcmp(header->magic, MAGIC, sizeof header->magic) == 0, "the bytes are not a libgpuc descriptor");
    MALFORMED_UNLESS(header->version == VERSION, "the descriptor has version %u, and this libgpuc reads version %d",
                     header->version, VERSION);
    MALFORMED_UNLESS(header->kind >= GPUC_SHARE_VMM && header->kind <= GPUC_SHARE_EVENT,
                     "the descriptor has kind %u, which this libgpuc does not know", header->kind);
    static const uint8_t zeros[sizeof header->reserved];
    MALFORMED_UNLESS(memcmp(header->reserved, zeros, sizeof zeros) == 0,
                     "the descriptor's reserved bytes are not zero");

    bool vmm = header->kind == GPUC_SHARE_VMM;
    MALFORMED_UNLESS(vmm ? header->fd_count >= 1 && header->fd_count <= GPUC_MAX_DESCRIPTOR_FDS
                         : header->fd_count == (header->kind == GPUC_SHARE_POOL),
                     "a descriptor of kind %u cannot have %u fds", header->kind, header->fd_count);
    size_t length = piece_offset(vmm ? header->fd_count : 0);
    MALFORMED_UNLESS(header->length == length && descriptor->size == length,
                     "the descriptor has %u bytes, claims %u, and needs %zu", descriptor->size, header->length, length);
    MALFORMED_UNLESS(descriptor->fd_count == header->fd_count, "the descriptor needs %u fds, and came with %u",
                     header->fd_count, descriptor->fd_count);
    MALFORMED_UNLESS(header->kind == GPUC_SHARE_EVENT ||
                         (header->size && gp_fits(header->offset, header->size, GP_MAX_SIZE)),
                     "the descriptor claims %zu bytes at offset %zu", header->size, header->offset);
    return vmm ? check_pieces(descriptor, header, pieces_size) : GPUC_OK;
}

gpuc_status gpuc_descriptor_get_info(const gpuc_descriptor *descriptor, gpuc_descriptor_info *out)
{
    OUTPUT_INFO(gpuc_descriptor_info, out);
    struct gp_share_header header;
    size_t pieces_size;
    TRY(gp_descriptor_parse(descriptor, &header, &pieces_size));
    gpuc_descriptor_info info = {.kind = header.kind, .size = header.size};
    memcpy(info.uuid, header.uuid, sizeof info.uuid);
    WRITE_INFO(out, info);
    return GPUC_OK;
}

gpuc_status gpuc_descriptor_close(gpuc_descriptor *descriptor)
{
    REQUIRE_POINTER(descriptor);
    REQUIRE(descriptor->fd_count <= GPUC_MAX_DESCRIPTOR_FDS, "fd_count is %u; was the descriptor left uninitialised?",
            descriptor->fd_count);
    for (uint32_t i = 0; i < descriptor->fd_count; i++)
        close(descriptor->fds[i]);
    gp_descriptor_clear(descriptor);
    return GPUC_OK;
}
