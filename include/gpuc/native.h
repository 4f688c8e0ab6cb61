/*
 * The driver's own handles, in and out. The types are those of cuda.h and the runtime (CUstream and cudaStream_t are
 * both `struct CUstream_st *`), so no cast and no CUDA header is needed.
 *
 * A wrapped object is not owned: destroying the wrapper leaves it alone, and it must outlive the wrapper.
 * A native handle that libgpuc gives out stays libgpuc's.
 */
#ifndef GPUC_NATIVE_H
#define GPUC_NATIVE_H

#include <gpuc/types.h>

GPUC_BEGIN_DECLS

struct CUctx_st;
struct CUstream_st;
struct CUevent_st;
struct CUmemPoolHandle_st;
struct CUmod_st;
struct CUfunc_st;
struct CUarray_st;
struct CUgraph_st;
struct CUgraphExec_st;

/* Null wraps the context that is current on this thread. */
GPUC_API gpuc_status gpuc_context_wrap(struct CUctx_st *native, gpuc_context *context);

/* The stream must belong to `context`, and to no partition. Null and the two special handles mean its default streams.
 */
GPUC_API gpuc_status gpuc_stream_wrap(gpuc_context context, struct CUstream_st *native, gpuc_stream *stream);

GPUC_API gpuc_status gpuc_event_wrap(gpuc_context context, struct CUevent_st *native, gpuc_event *event);

GPUC_API gpuc_status gpuc_context_get_native(gpuc_context context, struct CUctx_st **native);
GPUC_API gpuc_status gpuc_event_get_native(gpuc_event event, struct CUevent_st **native);
GPUC_API gpuc_status gpuc_pool_get_native(gpuc_pool pool, struct CUmemPoolHandle_st **native);
GPUC_API gpuc_status gpuc_module_get_native(gpuc_module module, struct CUmod_st **native);
GPUC_API gpuc_status gpuc_kernel_get_native(gpuc_kernel kernel, struct CUfunc_st **native);

GPUC_API gpuc_status gpuc_graph_get_native(gpuc_graph graph, struct CUgraph_st **native);

/*
 * The driver writes wrong bytes once a fill with a 2-byte pattern has changed its size, unless gpuc_exec_launch() runs
 * it. So of giving out an exec and such a change to it, whichever comes second gives GPUC_ERROR_NOT_SUPPORTED.
 */
GPUC_API gpuc_status gpuc_exec_get_native(gpuc_exec exec, struct CUgraphExec_st **native);

/* Of a mipmap, level 0. */
GPUC_API gpuc_status gpuc_array_get_native(gpuc_array array, struct CUarray_st **native);

/* In a batch, this also submits what was recorded, so that work queued next through `native` comes after it. */
GPUC_API gpuc_status gpuc_stream_get_native(gpuc_stream stream, struct CUstream_st **native);

/* A CUmemGenericAllocationHandle. */
GPUC_API gpuc_status gpuc_physical_get_native(gpuc_physical physical, unsigned long long *native);

GPUC_END_DECLS

#endif
