#include "intercept/cuda/work.h"

#include "guard/deferred.h"
#include "intercept/cuda/capture.h"
#include "intercept/cuda/events.h"
#include "intercept/cuda/fault.h"
#include "process/process.h"
#include "record/work.h"
#include "writer/writer.h"

/* Older headers lack it. Its value starts with the event, as a programmatic event's does. */
#define ATTRIBUTE_LAUNCH_COMPLETION_EVENT 12

static bool kernels_block FL_PER_PROCESS;

void fl_cuda_work_start(void)
{
    struct fl_record record = fl_writer_view();

    kernels_block = fl_record_launches_block(&record, FAULTLINE_PLATFORM_CUDA);
}

FL_HOT void fl_cuda_prepare(struct fl_call *call, struct fl_cuda_submission *submission,
                            CUstream stream, bool plain)
{
    submission->launch.queue = fl_cuda_queue(&call->op, stream);
    submission->launch.event = 0;
    submission->plain = plain;
    submission->context = (CUcontext)fl_queue_context(submission->launch.queue);
    submission->stream = stream;
    submission->captured = fl_cuda_is_captured(stream);
    submission->step_count = 0;
}

enum side {
    UNKNOWN,
    PAGEABLE,
    PINNED,
    DEVICE
};

static enum side side_of(uint64_t address)
{
    unsigned type = 0;
    CUresult result = address ? FL_CUDA(attribute, &type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address)
                              : CUDA_ERROR_UNKNOWN;

    if (result != CUDA_SUCCESS)
        return result == CUDA_ERROR_INVALID_VALUE ? PAGEABLE : UNKNOWN;
    return type == CU_MEMORYTYPE_HOST ? PINNED : DEVICE;
}

/* Whether a copy returns only when it has finished. Asking costs time, so an asynchronous one is
 * looked at only where it could be taken for a race.
 */
__attribute__((noinline)) static enum fl_answer
copy_blocks(const struct fl_cuda_submission *submission)
{
    const struct fl_cuda_task *copy = &submission->work;
    enum side to, from;

    if (copy->task.arguments.packed_size != 2 * sizeof *copy->pointers ||
        !(submission->plain || fl_checks_races()))
        return FL_NO;
    to = side_of(copy->pointers[0]);
    if (to == DEVICE && !submission->plain)
        return FL_NO;
    from = side_of(copy->pointers[1]);
    if (from == DEVICE && (to == PAGEABLE || (to == PINNED && submission->plain)))
        return FL_YES;
    if (from == PINNED && to == DEVICE)
        return FL_YES;
    /* These wait for their stream or return with their data nearly there, and programs count on it.
     */
    return fl_checks_races() && (submission->plain ? to != DEVICE || from != DEVICE
                                                   : to != DEVICE && from != DEVICE)
               ? FL_UNSURE
               : FL_NO;
}

FL_HOT void fl_cuda_submit_begin(struct fl_call *call, struct fl_cuda_submission *submission)
{
    struct fl_launch *launch = &submission->launch;
    enum fl_answer blocks = FL_NO;

    if (submission->captured)
        return;
    launch->task = submission->work.task;
    if (launch->task.type == FL_WORK_COPY)
        blocks = copy_blocks(submission);
    else if (kernels_block && launch->task.type == FL_WORK_KERNEL)
        blocks = FL_YES;
    /* NVIDIA does not say whether CUDA_LAUNCH_BLOCKING waits for a graph. */
    else if (kernels_block && launch->task.type == FL_WORK_GRAPH)
        blocks = FL_UNSURE;
    launch->blocking = blocks == FL_YES;
    launch->may_block = blocks == FL_UNSURE;
    launch->may_sample = !kernels_block && !submission->step_count;
    /* A queue that stands still may have faulted while the layer waited for it. */
    if (fl_guard_covers_pools() && !fl_deferred_before_launch(&call->op, launch))
        fl_cuda_before_call();
    fl_call_launch(call, launch);
}

void fl_cuda_submission_step(struct fl_cuda_submission *submission, uint8_t type, CUevent event)
{
    if (submission->step_count < FL_COUNT(submission->steps))
        submission->steps[submission->step_count++] = (struct fl_step){type, (uintptr_t)event};
}

/* Each of these events may fire while the kernel still runs. */
void fl_cuda_submission_events(struct fl_cuda_submission *submission, const CUlaunchConfig *config)
{
    for (unsigned i = 0; config && config->attrs && i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
            (int)config->attrs[i].id == ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
            fl_cuda_submission_step(submission, FL_WORK_SIGNAL,
                                    config->attrs[i].value.programmaticEvent.event);
}

FL_HOT CUresult fl_cuda_submit_end(struct fl_call *call,
                                   const struct fl_cuda_submission *submission, CUresult result)
{
    if (!submission->captured && submission->launch.blocking)
        result = fl_cuda_wait_result(submission->context, result);
    if (!submission->captured)
        fl_track_launch_end(&call->op, &submission->launch, (int)result);
    else if (result == CUDA_SUCCESS)
        fl_cuda_add_to_capture(call, submission->stream, &submission->work.task);
    for (size_t i = 0; i < submission->step_count; i++)
        fl_cuda_order_end(
            call, &(struct fl_cuda_order){submission->steps[i], submission->stream, .unsure = true},
            result);
    return result;
}
