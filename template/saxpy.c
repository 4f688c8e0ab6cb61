#include "saxpy.h"

#include "kernel_image.h" /* made from kernel.cu by the build */

gpuc_status saxpy(float *y, const float *x, float a, int count)
{
    size_t size = count * sizeof *y;
    gpuc_context context = {0};
    gpuc_stream stream = {0};
    gpuc_module module = {0};
    gpuc_buffer device_y = {0}, device_x = {0};
    gpuc_kernel kernel;
    int failed = gpuc_context_create(NULL, &context) || gpuc_stream_create(context, NULL, &stream) ||
                 gpuc_module_load(context, kernel_image, sizeof kernel_image, NULL, &module) ||
                 gpuc_module_get_kernel(module, "saxpy", &kernel) ||
                 gpuc_buffer_create(context, size, NULL, &device_y) ||
                 gpuc_buffer_create(context, size, NULL, &device_x) ||
                 gpuc_buffer_write(stream, device_y, 0, y, size) || gpuc_buffer_write(stream, device_x, 0, x, size) ||
                 GPUC_LAUNCH(stream, kernel, GPUC_ITEMS(count), device_y, device_x, a, count) ||
                 gpuc_buffer_read(stream, device_y, 0, y, size) || gpuc_stream_sync(stream);
    gpuc_status status = failed ? gpuc_error_peek() : GPUC_OK;

    /* Destroying a null handle does nothing. */
    gpuc_buffer_destroy(device_x);
    gpuc_buffer_destroy(device_y);
    gpuc_module_destroy(module);
    gpuc_stream_destroy(stream);
    gpuc_context_destroy(context);
    return status;
}
