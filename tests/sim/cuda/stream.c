/* Streams, events and stream capture. All of a context's streams feed its one queue. */
#include "sim.h"

#include <utlist.h>

struct CUstream_st {
    CUcontext context;
    bool blocking; /* it synchronizes with the legacy stream */

    CUgraph graph; /* during a capture */
    CUstreamCaptureMode mode;
    bool invalidated;
    const void *thread;
    CUstream next_capturing;
};

struct CUevent_st {
    CUcontext context;
};

static CUstream capturing;
static __thread struct CUstream_st per_thread_stream;
static __thread CUstreamCaptureMode thread_mode;

/* NULL stands for the legacy stream. */
static CUstream resolve(CUstream stream)
{
    if (stream == CU_STREAM_PER_THREAD || (!stream && in_per_thread_call)) {
        per_thread_stream.context = context_current();
        per_thread_stream.blocking = true;
        return &per_thread_stream;
    }
    return stream == CU_STREAM_LEGACY ? NULL : stream;
}

CUcontext stream_context(CUstream stream)
{
    stream = resolve(stream);
    return stream ? stream->context : context_current();
}

CUgraph stream_capture(CUstream stream)
{
    stream = resolve(stream);
    return stream ? stream->graph : NULL;
}

static CUresult invalidate(CUstream stream, CUresult error)
{
    stream->invalidated = true;
    return error;
}

CUresult captures_forbid_call(void)
{
    CUresult result = CUDA_SUCCESS;

    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return result;
    for (CUstream stream = capturing; stream; stream = stream->next_capturing) {
        bool own = stream->thread == &thread_mode && stream->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
        bool global = stream->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == stream->mode;

        if (own || global)
            result = invalidate(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return result;
}

CUresult captures_forbid_wait(CUcontext context)
{
    CUresult result = CUDA_SUCCESS;

    for (CUstream stream = capturing; stream; stream = stream->next_capturing)
        if (stream->context == context)
            result = invalidate(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result;
}

/* Whether the stream can take work now. */
CUresult stream_admit(CUstream stream)
{
    CUresult result = CUDA_SUCCESS;

    stream = resolve(stream);
    if (stream && !stream->context->alive)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    if (stream)
        return stream->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : result;
    for (stream = capturing; stream; stream = stream->next_capturing)
        if (stream->blocking && stream->context == context_current())
            result = invalidate(stream, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    return result;
}

CUresult stream_submit(CUstream stream, const struct work *work)
{
    CUresult result = stream_admit(stream);

    if (result)
        return result;
    if (stream_capture(stream))
        work_append(&stream_capture(stream)->work, work);
    else
        work_enqueue(stream_context(stream), work);
    return CUDA_SUCCESS;
}

CALL(cuStreamCreate, 2000, HEALTHY, (CUstream * out, unsigned flags), (out, flags))
{
    if (!out || flags > CU_STREAM_NON_BLOCKING)
        return CUDA_ERROR_INVALID_VALUE;
    *out = sim_new(sizeof **out);
    **out = (struct CUstream_st){.context = context_current(), .blocking = !flags};
    return CUDA_SUCCESS;
}

static CUgraph end_capture(CUstream stream)
{
    CUgraph graph = stream->graph;

    LL_DELETE2(capturing, stream, next_capturing);
    stream->graph = NULL;
    stream->invalidated = false;
    return graph;
}

CALL(cuStreamDestroy_v2, 4000, INIT, (CUstream stream), (stream))
{
    if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD)
        return CUDA_ERROR_INVALID_HANDLE;
    if (stream->graph)
        graph_destroy(end_capture(stream));
    free(stream);
    return CUDA_SUCCESS;
}

STREAM_CALL(cuStreamGetCtx, _ptsz, 9020, INIT, (CUstream stream, CUcontext *out), (stream, out))
{
    return stream_context(stream) ? ANSWER(out, stream_context(stream))
                                  : CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult finish(CUstream stream)
{
    if (!stream_context(stream))
        return CUDA_ERROR_INVALID_CONTEXT;
    if (stream_capture(stream))
        return invalidate(resolve(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);

    CUresult result = stream_admit(stream);
    return result ? result : work_drain(stream_context(stream));
}

STREAM_CALL(cuStreamSynchronize, _ptsz, 2000, NO_CAPTURE, (CUstream stream), (stream))
{
    return finish(stream);
}

STREAM_CALL(cuStreamQuery, _ptsz, 2000, NO_CAPTURE, (CUstream stream), (stream))
{
    return finish(stream);
}

STREAM_CALL(cuStreamBeginCapture_v2, _ptsz, 10010, HEALTHY,
            (CUstream stream, CUstreamCaptureMode mode), (stream, mode))
{
    stream = resolve(stream);
    if (!stream)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->graph)
        return CUDA_ERROR_ILLEGAL_STATE;
    stream->graph = sim_new(sizeof *stream->graph);
    stream->mode = mode;
    stream->thread = &thread_mode;
    LL_PREPEND2(capturing, stream, next_capturing);
    return CUDA_SUCCESS;
}

STREAM_CALL(cuStreamEndCapture, _ptsz, 10000, CONTEXT, (CUstream stream, CUgraph *out),
            (stream, out))
{
    stream = resolve(stream);
    if (!out)
        return CUDA_ERROR_INVALID_VALUE;
    *out = NULL;
    if (!stream || !stream->graph)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (!stream->invalidated)
        return ANSWER(out, end_capture(stream));
    graph_destroy(end_capture(stream));
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

STREAM_CALL(cuStreamIsCapturing, _ptsz, 10000, CONTEXT,
            (CUstream stream, CUstreamCaptureStatus *out), (stream, out))
{
    stream = resolve(stream);
    if (stream && stream->graph)
        return ANSWER(out, stream->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                               : CU_STREAM_CAPTURE_STATUS_ACTIVE);
    for (CUstream other = capturing; other && !stream; other = other->next_capturing)
        if (other->blocking && other->context == context_current())
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    return ANSWER(out, CU_STREAM_CAPTURE_STATUS_NONE);
}

CALL(cuThreadExchangeStreamCaptureMode, 10010, INIT, (CUstreamCaptureMode * mode), (mode))
{
    CUstreamCaptureMode previous = thread_mode;

    if (!mode || *mode > CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_ERROR_INVALID_VALUE;
    thread_mode = *mode;
    return ANSWER(mode, previous);
}

CALL(cuEventCreate, 2000, HEALTHY, (CUevent * out, unsigned flags), (out, flags))
{
    if (!out || flags > 7)
        return CUDA_ERROR_INVALID_VALUE;
    *out = sim_new(sizeof **out);
    (*out)->context = context_current();
    return CUDA_SUCCESS;
}

CALL(cuEventDestroy_v2, 4000, INIT, (CUevent event), (event))
{
    if (!event)
        return CUDA_ERROR_INVALID_HANDLE;
    free(event);
    return CUDA_SUCCESS;
}

/* With one queue, everything is in order already. */
STREAM_CALL(cuEventRecord, _ptsz, 2000, HEALTHY, (CUevent event, CUstream stream), (event, stream))
{
    return event ? stream_admit(stream) : CUDA_ERROR_INVALID_HANDLE;
}

STREAM_CALL(cuStreamWaitEvent, _ptsz, 3020, HEALTHY,
            (CUstream stream, CUevent event, unsigned flags), (stream, event, flags))
{
    return flags > 1 ? CUDA_ERROR_INVALID_VALUE : do_cuEventRecord(event, stream);
}

CALL(cuEventSynchronize, 2000, NO_CAPTURE, (CUevent event), (event))
{
    return event ? work_drain(event->context) : CUDA_ERROR_INVALID_HANDLE;
}

CALL(cuEventQuery, 2000, NO_CAPTURE, (CUevent event), (event))
{
    return do_cuEventSynchronize(event);
}
