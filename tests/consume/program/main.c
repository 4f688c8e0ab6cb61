/* Someone else's program, in C that is also C++. Its kernel is compiled into it. */
#include "kernel.h"

#include <gpuc/gpuc.h>
#include <stdio.h>
#include <string.h>

int main(void)
{
    float x[] = {1, 2, 3, 4};
    gpuc_context context;
    gpuc_stream stream;
    gpuc_module module;
    gpuc_kernel add;
    gpuc_buffer buffer;
    if (gpuc_context_create(NULL, &context) || gpuc_stream_create(context, NULL, &stream) ||
        gpuc_module_load(context, kernel_image, sizeof kernel_image, NULL, &module) ||
        gpuc_module_get_kernel(module, "vector_add", &add) || gpuc_buffer_create(context, sizeof x, NULL, &buffer))
        return puts(gpuc_error_message()), 1;

    gpuc_launch_desc shape;
    memset((void *)&shape, 0, sizeof shape);
    shape.struct_size = sizeof shape;
    shape.grid[0] = 1;
    shape.block[0] = 4;
    gpuc_arg args[] = {gpuc_arg_buffer(buffer), gpuc_arg_buffer(buffer), gpuc_arg_buffer(buffer), gpuc_arg_i32(4)};
    if (gpuc_buffer_write(stream, buffer, 0, x, sizeof x) || gpuc_launch(stream, add, &shape, args, 4) ||
        gpuc_buffer_read(stream, buffer, 0, x, sizeof x) || gpuc_stream_sync(stream))
        return puts(gpuc_error_message()), 1;
    printf("%g %g %g %g\n", x[0], x[1], x[2], x[3]);
    return 0;
}
