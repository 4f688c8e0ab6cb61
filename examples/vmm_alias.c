/* Maps one piece of memory twice in a row, which makes a ring that a kernel can run off the end of. */
#include "example.h"

int main(void)
{
    gpuc_context context;
    gpuc_stream stream;
    start(&context, &stream);
    gpuc_kernel add = load_kernel(context, PTX_DIR "vector_add.fatbin", "vector_add");

    size_t size;
    gpuc_range range;
    gpuc_physical physical;
    gpuc_mapping mappings[2];
    check(gpuc_context_get_granularity(context, &size));
    check(gpuc_range_create(context, 2 * size, NULL, &range));
    check(gpuc_physical_create(context, size, NULL, &physical));
    for (int i = 0; i < 2; i++)
        check(gpuc_mapping_create(range, i * size, physical, NULL, &mappings[i]));
    check(gpuc_physical_destroy(physical)); /* the mappings keep the memory */

    /* Four numbers across the seam: two at the end of the memory, and two at its start. */
    float numbers[] = {1, 2, 3, 4}, front[2];
    gpuc_buffer ring, seam;
    check(gpuc_range_slice(range, 0, 2 * size, &ring));
    check(gpuc_buffer_slice(ring, size - sizeof front, sizeof numbers, &seam));
    check(gpuc_buffer_write(stream, seam, 0, numbers, sizeof numbers));
    check(GPUC_LAUNCH(stream, add, GPUC_ITEMS(4), seam, seam, seam, 4));
    check(gpuc_buffer_read(stream, ring, 0, front, sizeof front));
    check(gpuc_stream_sync(stream));
    printf("doubled 1 2 3 4 across the end of a %zu MiB ring, which now begins with %g %g\n", size / MIB, front[0],
           front[1]);

    check(gpuc_mapping_destroy(mappings[1]));
    gpuc_status status = gpuc_buffer_write(stream, seam, 0, numbers, sizeof numbers);
    printf("without the second mapping: %s\n", gpuc_error_message());

    check(gpuc_mapping_destroy(mappings[0]));
    check(gpuc_buffer_destroy(seam));
    check(gpuc_buffer_destroy(ring));
    check(gpuc_range_destroy(range));
    return front[0] != 6 || front[1] != 8 || status != GPUC_ERROR_OUT_OF_BOUNDS;
}
