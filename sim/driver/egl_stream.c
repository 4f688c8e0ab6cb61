/* Any pointer is an EGL stream with room for one frame, and there is one such stream at a time. */
#include "graphics.h"

struct CUeglStreamConnection_st {
    struct object object;
};

static struct {
    int ends;
    enum { EMPTY, PRESENTED, HELD, RELEASED } state;
    struct gp_egl_frame frame;
} egl;

/* The consumer comes first. */
static CUresult connect_end(gp_egl_connection *out, int earlier_ends)
{
    CHECK(egl.ends == earlier_ends, CUDA_ERROR_UNKNOWN);
    *out = sim_new(sizeof **out, sim_current());
    egl.ends++;
    egl.state = EMPTY;
    return CUDA_SUCCESS;
}

static CUresult disconnect_end(gp_egl_connection end)
{
    TRY(sim_use(end));
    end->object.alive = false;
    egl.ends--;
    return CUDA_SUCCESS;
}

API(cuEGLStreamConsumerConnect, 7000, gp_egl_connection *out, void *stream)
{
    ENTER(NEEDS_CONTEXT);
    VALID(stream);
    return connect_end(out, 0);
}

API(cuEGLStreamProducerConnect, 7000, gp_egl_connection *out, void *stream, int width, int height)
{
    ENTER(NEEDS_CONTEXT);
    VALID(stream && width > 0 && height > 0);
    return connect_end(out, 1);
}

API(cuEGLStreamConsumerDisconnect, 7000, gp_egl_connection *end)
{
    ENTER(GIVES_BACK);
    return disconnect_end(*end);
}

API(cuEGLStreamProducerDisconnect, 7000, gp_egl_connection *end)
{
    ENTER(GIVES_BACK);
    return disconnect_end(*end);
}

static CUresult pass_frame(gp_egl_connection end, CUstream stream, unsigned from)
{
    TRY(sim_use(end));
    TRY(sim_resolve(&stream));
    CHECK(egl.state == from, egl.ends == 2 ? CUDA_ERROR_LAUNCH_TIMEOUT : CUDA_ERROR_UNKNOWN);
    egl.state = (from + 1) % (RELEASED + 1);
    return CUDA_SUCCESS;
}

API(cuEGLStreamProducerPresentFrame, 7000, gp_egl_connection *end, struct gp_egl_frame frame, CUstream *stream)
{
    ENTER(NEEDS_CONTEXT);
    TRY(pass_frame(*end, *stream, EMPTY));
    egl.frame = frame;
    return CUDA_SUCCESS;
}

API(cuEGLStreamConsumerAcquireFrame, 7000, gp_egl_connection *end, CUgraphicsResource *out, CUstream *stream,
    unsigned microseconds)
{
    ENTER(NEEDS_CONTEXT);
    (void)microseconds;
    TRY(pass_frame(*end, *stream, PRESENTED));
    *out = sim_new(sizeof **out, sim_current());
    (*out)->frame = egl.frame;
    return CUDA_SUCCESS;
}

API(cuEGLStreamConsumerReleaseFrame, 7000, gp_egl_connection *end, CUgraphicsResource frame, CUstream *stream)
{
    ENTER(GIVES_BACK);
    TRY(sim_use(frame));
    frame->object.alive = false;
    return pass_frame(*end, *stream, HELD);
}

API(cuEGLStreamProducerReturnFrame, 7000, gp_egl_connection *end, struct gp_egl_frame *out, CUstream *stream)
{
    ENTER(NEEDS_CONTEXT);
    *out = egl.frame;
    return pass_frame(*end, *stream, RELEASED);
}
