/* A plug-in in a host that owns the context, the stream and the memory, and hands over only the driver's own values. */
#include "example.h"

struct plugin {
    gpuc_context context;
    gpuc_stream stream;
    gpuc_module module;
    gpuc_kernel add;
};

/* Works on a half-opened one too, as destroying null succeeds. What was wrapped stays the host's. */
static void plugin_close(struct plugin *it)
{
    gpuc_module_destroy(it->module);
    gpuc_stream_destroy(it->stream);
    gpuc_context_destroy(it->context);
}

static gpuc_status plugin_open(struct plugin *it, struct CUctx_st *context, struct CUstream_st *stream)
{
    *it = (struct plugin){0};
    if (gpuc_context_wrap(context, &it->context) || gpuc_stream_wrap(it->context, stream, &it->stream) ||
        gpuc_module_load_file(it->context, PTX_DIR "vector_add.ptx", NULL, &it->module) ||
        gpuc_module_get_kernel(it->module, "vector_add", &it->add)) {
        plugin_close(it);
        return gpuc_error_peek();
    }
    return GPUC_OK;
}

/* Doubles the samples. The wrap checks that the host's allocation holds them all, and its destroy does not wait. */
static gpuc_status plugin_process(const struct plugin *it, gpuc_address samples, int count)
{
    gpuc_buffer buffer;
    gpuc_status status = gpuc_buffer_wrap(it->context, samples, count * sizeof(float), &buffer);
    gpuc_arg all = gpuc_arg_buffer(buffer);
    if (status == GPUC_OK && count)
        status = gpuc_launch(it->stream, it->add, THREADS_FOR(count), GPUC_ARGS(all, all, all, gpuc_arg_i32(count)));
    gpuc_buffer_destroy(buffer);
    return status;
}

/* The host could as well be FFmpeg, or use the CUDA runtime. */
int main(void)
{
    gpuc_context context;
    gpuc_stream stream;
    struct CUctx_st *native_context;
    struct CUstream_st *native_stream;
    gpuc_address address;
    float samples[] = {1, 2, 3, 4};
    check(gpuc_context_create(GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_PRIVATE), &context));
    check(gpuc_stream_create(context, NULL, &stream));
    gpuc_buffer buffer = zeros(context, stream, sizeof samples);
    check(gpuc_buffer_write(stream, buffer, 0, samples, sizeof samples));
    check(gpuc_context_get_native(context, &native_context));
    check(gpuc_stream_get_native(stream, &native_stream));
    check(gpuc_buffer_get_address(buffer, &address));

    struct plugin plugin;
    check(plugin_open(&plugin, native_context, native_stream));
    check(plugin_process(&plugin, address, 4));
    if (plugin_process(&plugin, address, 1000) != GPUC_ERROR_OUT_OF_BOUNDS)
        return 1;
    printf("With too large a count: %s\n", gpuc_error_message());
    plugin_close(&plugin);

    fetch(stream, buffer, samples, sizeof samples);
    printf("The host reads %g %g %g %g\n", samples[0], samples[1], samples[2], samples[3]);
    return samples[0] != 2 || samples[3] != 8;
}
