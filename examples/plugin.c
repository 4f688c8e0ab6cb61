/* A plug-in in a host that owns everything, and hands over only the driver's own values. */
#include "example.h"

struct host {
    struct CUctx_st *context;
    struct CUstream_st *stream;
    struct CUfunc_st *add;
    struct CUgraphExec_st *finish;
};

struct plugin {
    gpuc_context context;
    gpuc_stream stream;
    gpuc_kernel add;
    gpuc_exec finish;
};

/* Works on a half-opened one too, as destroying null succeeds. What was wrapped stays the host's. */
static void plugin_close(struct plugin *it)
{
    gpuc_exec_destroy(it->finish);
    gpuc_kernel_destroy(it->add);
    gpuc_stream_destroy(it->stream);
    gpuc_context_destroy(it->context);
}

static gpuc_status plugin_open(struct plugin *it, struct host host)
{
    *it = (struct plugin){0};
    if (gpuc_context_wrap(host.context, &it->context) || gpuc_stream_wrap(it->context, host.stream, &it->stream) ||
        gpuc_kernel_wrap(it->context, host.add, &it->add) ||
        gpuc_exec_wrap(it->context, host.finish, (gpuc_graph){0}, &it->finish)) {
        plugin_close(it);
        return gpuc_error_peek();
    }
    return GPUC_OK;
}

/* Doubles the samples with the host's kernel, and runs its graph. The wrap checks that the allocation holds them all.
 */
static gpuc_status plugin_process(const struct plugin *it, gpuc_address address, int count)
{
    gpuc_buffer samples;
    gpuc_status status = gpuc_buffer_wrap(it->context, address, count * sizeof(float), &samples);
    if (status == GPUC_OK)
        status = GPUC_LAUNCH(it->stream, it->add, GPUC_ITEMS(count), samples, samples, samples, count);
    gpuc_buffer_destroy(samples);
    return status ? status : gpuc_exec_launch(it->stream, it->finish);
}

/* The host could as well be FFmpeg, or use the CUDA runtime. Its graph copies the first sample over the last. */
int main(void)
{
    gpuc_context context;
    gpuc_stream stream;
    gpuc_graph graph;
    gpuc_exec exec;
    gpuc_address address;
    float samples[] = {1, 2, 3, 4};
    check(gpuc_context_create(GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_PRIVATE), &context));
    check(gpuc_stream_create(context, NULL, &stream));
    gpuc_buffer buffer = zeros(context, stream, sizeof samples);
    check(gpuc_buffer_write(stream, buffer, 0, samples, sizeof samples));
    check(gpuc_graph_create(context, NULL, &graph));
    check(gpuc_graph_add_copy(graph, NULL, 0, buffer, 3 * sizeof(float), buffer, 0, sizeof(float), &(gpuc_node){0}));
    check(gpuc_exec_create(graph, NULL, &exec));
    struct host host;
    check(gpuc_context_get_native(context, &host.context));
    check(gpuc_stream_get_native(stream, &host.stream));
    check(gpuc_kernel_get_native(load_kernel(context, PTX_DIR "vector_add.ptx", "vector_add"), &host.add));
    check(gpuc_exec_get_native(exec, &host.finish));
    check(gpuc_buffer_get_address(buffer, &address));

    struct plugin plugin;
    check(plugin_open(&plugin, host));
    check(plugin_process(&plugin, address, 4));
    if (plugin_process(&plugin, address, 1000) != GPUC_ERROR_OUT_OF_BOUNDS)
        return 1;
    printf("With too large a count: %s\n", gpuc_error_message());
    plugin_close(&plugin);

    fetch(stream, buffer, samples, sizeof samples);
    printf("The host reads %g %g %g %g\n", samples[0], samples[1], samples[2], samples[3]);
    check(gpuc_exec_destroy(exec));
    check(gpuc_graph_destroy(graph));
    return samples[0] != 2 || samples[2] != 6 || samples[3] != 2;
}
