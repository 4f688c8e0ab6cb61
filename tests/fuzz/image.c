/* The checks that stand between a module's bytes and the driver. */
#include "compute/image.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *copy;
    struct gp_image image;
    MUST(!gp_image_copy(data, size, "the input", &copy));
    gpuc_status status = gp_image_check(copy, size, "the input", &image);
    MUST(status ? status == GPUC_ERROR_BAD_IMAGE : image.start >= copy && image.start < copy + size && *image.targets);
    free(copy);
    return 0;
}
