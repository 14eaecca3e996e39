#include "intercept/cuda/report.h"

#include "announce/fault.h"
#include "intercept/cuda/assertion.h"
#include "intercept/cuda/dump.h"
#include "intercept/cuda/instruction.h"
#include "intercept/cuda/results.h"
#include "intercept/cuda/rm_query.h"
#include "intercept/cuda/rm_watch.h"
#include "process/io.h"
#include "process/lock.h"
#include "writer/writer.h"

#include <stdio.h>

/* The result that libcuda gives for these errors. */
static int result_of(const struct fl_sm_errors *errors)
{
    switch (errors->warp_error) {
    case RM_WARP_OUT_OF_RANGE:
    case RM_WARP_PAGE_FAULT:
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    case RM_WARP_MISALIGNED:
        return CUDA_ERROR_MISALIGNED_ADDRESS;
    case RM_WARP_ADDRESS_SPACE:
        return CUDA_ERROR_INVALID_ADDRESS_SPACE;
    default:
        return CUDA_ERROR_LAUNCH_FAILED;
    }
}

static bool is_only_context(const struct fl_cuda_context *context)
{
    FL_EACH_CONTEXT (other) {
        enum fl_context_state state = fl_context_state(other);

        if (other != context && state != FL_CONTEXT_UNUSED && state != FL_CONTEXT_REPORTED)
            return false;
    }
    return true;
}

/* One fault can fail other contexts of the process too. Gives the context whose error this may be:
 * one that has died with the same result since this one was last known to be healthy.
 */
static const struct fl_cuda_context *first_to_die(const struct fl_cuda_context *context)
{
    FL_EACH_CONTEXT (other)
        if (fl_context_state(other) == FL_CONTEXT_REPORTED &&
            other->driver_result == context->driver_result &&
            other->died_at > FL_LOAD(context->healthy_at))
            return other;
    return NULL;
}

/* A copy's page fault has the same result as a trap, and under a core dump so has an assertion. But
 * only a kernel leaves errors in the multiprocessors.
 */
static bool may_be_page_fault(int result, const struct fl_sm_errors *errors)
{
    return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_INVALID_ADDRESS_SPACE ||
           (result == CUDA_ERROR_LAUNCH_FAILED && !errors->present);
}

/* Whether a multiprocessor has said that its error was something other than a page fault. */
static bool is_other_error(const struct fl_sm_errors *errors)
{
    return errors->warp_error && errors->warp_error != RM_WARP_PAGE_FAULT;
}

/* The fault as it looks without the kernel driver's answer, which replaces it if it has a page. */
static struct fl_fault describe(const struct fl_cuda_context *context,
                                const struct fl_sm_errors *errors, bool asserted)
{
    struct fl_fault fault = {.result = context->program_result,
                             .device = (int16_t)context->device,
                             .platform = FAULTLINE_PLATFORM_CUDA,
                             .type = FL_FAULT_OTHER};

    if (errors->address) {
        fault.type = FL_FAULT_BYTE;
        fault.address = errors->address;
    } else if (!asserted && may_be_page_fault(fault.result, errors) && !is_other_error(errors) &&
               fault.result != CUDA_ERROR_INVALID_ADDRESS_SPACE) {
        fault.type = FL_FAULT_NO_ADDRESS;
    }
    return fault;
}

static const char *detail_of(const struct fl_cuda_context *context,
                             const struct fl_sm_errors *errors, bool asserted)
{
    /* Under a dump an assertion has the result of a trap, and libcuda does not always print it. */
    if (!asserted && context->driver_result == CUDA_ERROR_LAUNCH_FAILED &&
        context->dump == FL_DUMP_OURS && errors->present && !errors->warp_error)
        return "an assertion or a trap in a kernel";
    return fl_errors[asserted ? FL_ERROR_ASSERTION
                              : fl_error_of_cuda_result(context->driver_result)]
        .detail;
}

/* An assertion's text is a clue already, and a copy's fault leaves no dump. */
static void announce(const struct fl_cuda_context *context, struct fl_op *op,
                     struct fl_fault *fault, const struct fl_sm_errors *errors,
                     struct fl_clue *clue)
{
    struct fl_faulted_launch faulted = {0};
    struct fl_text dump = {0};
    bool has_clue;

    fl_lock(FL_LOCK_REPORT);
    has_clue = clue->source ||
               (errors->warp_error && fl_cuda_dump_clue(context, errors, &dump, clue, &faulted)) ||
               fl_cuda_instruction_clue(errors->pcs, errors->pc_count, clue);
    fl_announce_fault(op, fault, has_clue ? clue : NULL, faulted.kernel ? &faulted : NULL);
    fl_unlock(FL_LOCK_REPORT);
    fl_text_free(&dump);
}

void fl_cuda_report(struct fl_cuda_context *context, int result, struct fl_op *op)
{
    struct fl_sm_errors errors = fl_rm_errors_of(context);
    const struct fl_cuda_context *first;
    struct fl_clue clue = {0};
    bool printed, asserted, only_context = is_only_context(context);
    struct fl_quiet quiet;

    fl_quiet_begin(&quiet);
    if (result == FL_CUDA_MPS_CLIENT_TERMINATED)
        fl_writer_set_mode(FL_MODE_MPS, true);
    context->died_at = fl_now();
    context->driver_result = context->program_result = result ?: result_of(&errors);
    printed = (context->driver_result == CUDA_ERROR_ASSERT ||
               context->driver_result == CUDA_ERROR_LAUNCH_FAILED) &&
              fl_assertion_take(only_context, &clue);
    asserted = printed || result == CUDA_ERROR_ASSERT;
    if (asserted && context->dump == FL_DUMP_OURS)
        context->program_result = CUDA_ERROR_ASSERT;

    first = printed || errors.present || errors.page_fault ? NULL : first_to_die(context);
    if (first) {
        context->program_result = first->program_result;
    } else {
        struct fl_fault fault = describe(context, &errors, asserted);

        if (!asserted && may_be_page_fault(result, &errors))
            fl_rm_ask_for_page(context, !is_other_error(&errors), &fault);
        if (fault.type == FL_FAULT_OTHER)
            snprintf(fault.detail, sizeof fault.detail, "%s",
                     detail_of(context, &errors, asserted));
        announce(context, op, &fault, &errors, &clue);
    }
    if (only_context)
        fl_assertion_forget();
    fl_dump_ends();
    fl_context_advance(context, FL_CONTEXT_REPORTED);
    fl_quiet_end(&quiet);
}
