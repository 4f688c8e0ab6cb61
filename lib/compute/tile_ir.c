/* Just enough of Tile IR's bytecode to see that it is whole: a header, sections, and a zero at the end. */
#include "compute/image.h"

enum { HEADER_SIZE = 12, HAS_ALIGNMENT = 0x80 };

/* Seven bits a byte, the lowest first. It gives a size that no image has if the number is cut or too long. */
static uint64_t take_number(struct gp_bytes bytes, size_t *at)
{
    enum { MORE = 0x80, MAX_SHIFT = 28 };
    uint64_t number = 0;
    for (int shift = 0; shift <= MAX_SHIFT && *at < bytes.size; shift += 7) {
        uint8_t byte = bytes.data[(*at)++];
        number |= (uint64_t)(byte & ~MORE) << shift;
        if (!(byte & MORE))
            return number;
    }
    return UINT32_MAX;
}

/* The NUL that follows the image stands in for a last zero that is missing. */
gpuc_status gp_tile_ir_check(const struct gp_image *image)
{
    struct gp_bytes bytes = image->bytes;
    TRY(gp_image_check_part(image, 0, HEADER_SIZE, bytes.size, "the header of Tile IR"));
    for (size_t at = HEADER_SIZE; bytes.data[at];) {
        bool is_aligned = bytes.data[at++] & HAS_ALIGNMENT;
        uint64_t size = take_number(bytes, &at), alignment = is_aligned ? take_number(bytes, &at) : 1;
        at += alignment ? (alignment - at % alignment) % alignment : 0;
        TRY(gp_image_check_part(image, at, size, bytes.size, "a section of Tile IR"));
        at += size;
    }
    return GPUC_OK;
}
