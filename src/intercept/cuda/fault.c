#include "intercept/cuda/fault.h"

#include "intercept/cuda/report.h"
#include "intercept/cuda/results.h"
#include "process/io.h"
#include "process/process.h"
#include "writer/work.h"
#include "writer/writer.h"

#include <unistd.h>

/* A dump takes 5 to 11 seconds on a full GPU, and processes that share one take turns. */
#define DUMP_SECONDS 32

/* A report may take one query that times out, and two runs of the command that do. */
#define REPORT_SECONDS 70

/* Over twice the longest time that a dump has been seen to take to give its first sign. */
#define FIRST_SIGN_MILLISECONDS 120

#define POLLS_PER_SECOND 200

/* Whether the program has been given a sticky error while it could still act on it. */
static enum {
    UNINFORMED,
    INFORMED,
    EXITING_UNINFORMED
} program FL_PER_PROCESS;

static void pause_between_polls(void)
{
    struct fl_quiet quiet;

    fl_quiet_begin(&quiet);
    usleep(1000000 / POLLS_PER_SECOND);
    fl_quiet_end(&quiet);
}

/* Another thread may be making the report. This one might end the process if it went on. */
static void await_report(const struct fl_cuda_context *context)
{
    for (int polls = REPORT_SECONDS * POLLS_PER_SECOND;
         polls > 0 && fl_context_state(context) == FL_CONTEXT_DEAD; polls--)
        pause_between_polls();
}

static bool may_be_alive(const struct fl_cuda_context *context)
{
    enum fl_context_state state = fl_context_state(context);

    return state == FL_CONTEXT_LIVE || state == FL_CONTEXT_SIGNALLED;
}

/* A call that is about to return a sticky error, until a report has named it. */
struct failed_call {
    struct fl_op *op;
    int result;
};

/* Asks libcuda once, and reports the context if it is dead. `call` may be NULL. */
static void check(struct fl_cuda_context *context, struct failed_call *call)
{
    int result = may_be_alive(context) ? fl_context_error(context) : 0;

    if (result && fl_context_advance(context, FL_CONTEXT_DEAD)) {
        bool names_call = call && call->result == result;

        fl_cuda_report(context, result, names_call ? call->op : NULL);
        if (names_call)
            call->result = 0;
    }
    await_report(context);
}

/* For a fault that libcuda has noticed, and will never return. */
static void report_if_signalled(struct fl_cuda_context *context)
{
    if (fl_context_state(context) == FL_CONTEXT_SIGNALLED &&
        fl_context_advance(context, FL_CONTEXT_DEAD))
        fl_cuda_report(context, 0, NULL);
    await_report(context);
}

/* A signalled context's error is on its way, so to wait for it is not to wait for a healthy GPU. */
static void settle(struct fl_cuda_context *context)
{
    check(context, NULL);
    for (int polls = DUMP_SECONDS * POLLS_PER_SECOND;
         polls > 0 && fl_context_state(context) == FL_CONTEXT_SIGNALLED; polls--) {
        pause_between_polls();
        check(context, NULL);
    }
    report_if_signalled(context);
}

static bool has_faulted_in_exact_mode(const struct fl_cuda_context *context)
{
    return fl_context_state(context) >= FL_CONTEXT_SIGNALLED && context->dump;
}

static bool is_any_signalled(void)
{
    FL_EACH_CONTEXT (context)
        if (fl_context_state(context) == FL_CONTEXT_SIGNALLED)
            return true;
    return false;
}

FL_COLD static void await_dump(void)
{
    int polls = DUMP_SECONDS * POLLS_PER_SECOND;

    if (!FL_ACQUIRE(fl_context_any_fault) || fl_dump_is_this_threads())
        return;
    for (; polls > 0 && fl_dump_is_under_way() && !is_any_signalled(); polls--)
        pause_between_polls();
    if (!polls)
        fl_dump_ends();
    FL_EACH_CONTEXT (context)
        if (has_faulted_in_exact_mode(context))
            settle(context);
}

static bool may_any_dump(void)
{
    FL_EACH_CONTEXT (context)
        if (may_be_alive(context) && context->dump)
            return true;
    return false;
}

/* The last wait may have succeeded just as a dump was about to begin, and libcuda hangs or crashes
 * if a teardown or an exit overtakes one. The pause is fixed, whatever the GPU is doing.
 */
static void await_late_dump(void)
{
    static uint64_t paused_at FL_PER_PROCESS;
    uint64_t submissions = fl_work_submissions();

    for (int polls = FIRST_SIGN_MILLISECONDS * POLLS_PER_SECOND / 1000;
         polls > 0 && submissions != FL_LOAD(paused_at) && may_any_dump() &&
         !fl_dump_is_under_way();
         polls--)
        pause_between_polls();
    FL_STORE(paused_at, submissions);
    await_dump();
}

FL_HOT void fl_cuda_before_call(void)
{
    if (FL_ACQUIRE(fl_context_any_fault))
        await_dump();
}

/* A stream or an event need not be of the current context, so a call's error does not tell whose it
 * is. Each context is asked, and the likeliest first, since the others may only echo its error.
 */
static void check_all(struct fl_cuda_context *current, struct failed_call *call)
{
    if (current && fl_context_state(current) == FL_CONTEXT_SIGNALLED)
        check(current, call);
    FL_EACH_CONTEXT (context)
        if (fl_context_state(context) == FL_CONTEXT_SIGNALLED)
            check(context, call);
    if (current)
        check(current, call);
    FL_EACH_CONTEXT (context)
        if (context != current)
            check(context, call);
}

static bool died_with(const struct fl_cuda_context *context, int result)
{
    return context && fl_context_state(context) == FL_CONTEXT_REPORTED &&
           context->driver_result == result;
}

static const struct fl_cuda_context *owner_of(int result, const struct fl_cuda_context *current)
{
    if (died_with(current, result))
        return current;
    FL_EACH_CONTEXT (context)
        if (died_with(context, result))
            return context;
    return NULL;
}

/* The layer did not see the context made, or libcuda does not repeat the error. */
static void report_without_context(struct fl_op *op, int result)
{
    static struct fl_cuda_context unknown FL_PER_PROCESS;

    if (__atomic_compare_exchange_n(&unknown.state, &(enum fl_context_state){FL_CONTEXT_UNUSED},
                                    FL_CONTEXT_DEAD, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
        unknown.device = fl_cuda_memory(FAULTLINE_KIND_DEVICE, 0).device;
        fl_cuda_report(&unknown, result, op);
    }
    await_report(&unknown);
}

/* Programs and their destructors seldom look at the results of these calls. */
static bool is_cleanup(const struct fl_op *op)
{
    static const char *const verbs[] = {"Free",   "Destroy",    "Release",
                                        "Unload", "Unregister", "Close"};

    for (size_t i = 0; op->site.call && i < FL_COUNT(verbs); i++)
        if (strstr(fl_at(op->site.call), verbs[i]))
            return true;
    return false;
}

static void set_once(__typeof__(program) value)
{
    __atomic_compare_exchange_n(&program, &(__typeof__(program)){UNINFORMED}, value, false,
                                __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

int fl_cuda_failed(struct fl_op *op, int result)
{
    const struct fl_cuda_context *owner;
    struct fl_cuda_context *current;

    if (!fl_cuda_is_sticky(result))
        return result;
    current = fl_context_find(fl_cuda_current_context());
    check_all(current, &(struct failed_call){op, result});
    owner = owner_of(result, current);
    if (!owner)
        report_without_context(op, result);
    if (!is_cleanup(op))
        set_once(INFORMED);
    return owner ? owner->program_result : result;
}

CUresult fl_cuda_wait_result(CUcontext handle, CUresult result)
{
    struct fl_cuda_context *context;

    if (!FL_ACQUIRE(fl_context_any_fault) ||
        (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY))
        return result;
    await_dump();
    context = fl_context_find(handle ?: fl_cuda_current_context());
    if (!context || !has_faulted_in_exact_mode(context))
        return result;
    return fl_context_state(context) == FL_CONTEXT_REPORTED ? (CUresult)context->driver_result
                                                            : CUDA_ERROR_LAUNCH_FAILED;
}

bool fl_cuda_teardown_begins(struct fl_cuda_context *context)
{
    if (!context)
        return true;
    await_late_dump();
    settle(context);
    if (has_faulted_in_exact_mode(context))
        return false;
    fl_context_teardown_begins(context);
    return true;
}

void fl_cuda_teardown_ends(struct fl_cuda_context *context, bool ended)
{
    if (context)
        fl_context_teardown_ends(context, ended);
    if (context && ended)
        report_if_signalled(context);
}

void fl_cuda_look_for_faults(void)
{
    await_late_dump();
    check_all(fl_context_find(fl_cuda_current_context()), NULL);
    FL_EACH_CONTEXT (context)
        if (fl_context_state(context) == FL_CONTEXT_SIGNALLED)
            settle(context);
}

void fl_cuda_ending(void)
{
    set_once(EXITING_UNINFORMED);
    fl_cuda_look_for_faults();
}

bool fl_cuda_hid_fault(void)
{
    FL_EACH_CONTEXT (context)
        if (has_faulted_in_exact_mode(context))
            return FL_LOAD(program) != INFORMED;
    return fl_dump_is_under_way();
}
