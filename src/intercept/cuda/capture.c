#include "intercept/cuda/capture.h"

#include "process/lock.h"
#include "track/conflicts.h"
#include "track/graph.h"

/* The stream's next node will depend on the one that was added last, and on no other. */
static CUgraph graph_of(CUstream stream, CUgraphNode *last)
{
    CUstreamCaptureStatus status;
    const CUgraphNode *latest;
    CUgraph graph;
    size_t count;

    if (FL_CUDA(capture_info, stream, &status, NULL, &graph, &latest, &count) != CUDA_SUCCESS ||
        status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return NULL;
    *last = count == 1 ? *latest : NULL;
    return graph;
}

void fl_cuda_capture_begins(struct fl_call *call, CUstream stream)
{
    fl_ref queue = fl_cuda_queue(&call->op, stream);

    fl_capture_begin(queue, fl_queue_context(queue));
    fl_conflicts_note_capture(&call->op);
    /* Guard mode may be in a wait, which would break the capture. */
    fl_lock_wait_for_sharers();
}

CUresult fl_cuda_capture_begun(struct fl_call *call, CUstream stream, bool new_graph,
                               CUresult result)
{
    fl_ref queue = fl_cuda_queue(&call->op, stream);
    CUgraphNode last;
    CUgraph graph;

    if (result != CUDA_SUCCESS) {
        fl_capture_end(queue, false);
    } else if (new_graph && (graph = graph_of(stream, &last))) {
        /* An earlier graph with that handle may have ended unseen. */
        fl_graph_destroy((uintptr_t)graph);
        fl_capture_owns(queue, (uintptr_t)graph);
    }
    return result;
}

void fl_cuda_add_to_capture(struct fl_call *call, CUstream stream, const struct fl_task *task)
{
    CUgraphNode node;
    CUgraph graph = graph_of(stream, &node);

    if (graph)
        fl_graph_add(&call->op, (uintptr_t)graph, (uintptr_t)node, task);
}

/* An invalidated capture ends too, with an error. */
CUresult fl_cuda_capture_ended(struct fl_call *call, CUstream stream, bool was_captured,
                               CUresult result)
{
    if (was_captured && !fl_cuda_is_capturing(stream))
        fl_capture_end(fl_cuda_queue(&call->op, stream), result == CUDA_SUCCESS);
    return result;
}
