#include "intercept/cuda/fault.h"

#include "announce/fault.h"
#include "intercept/cuda/assertion.h"
#include "intercept/cuda/exact.h"
#include "intercept/cuda/instruction.h"
#include "intercept/cuda/kernel_driver.h"
#include "process/io.h"
#include "process/lock.h"
#include "process/memo.h"
#include "process/process.h"
#include "writer/work.h"

#include <stdio.h>
#include <unistd.h>

/* A dump takes about 8 seconds on a full GPU, and processes that share one take turns. */
#define DUMP_SECONDS 32

/* Results that older headers lack. */
enum {
    CONTAINED = 226,
    TENSOR_MEMORY_LEAK = 721,
    EXTERNAL_DEVICE = 911
};

/* Under FL_LOCK_REPORT. */
static struct {
    struct fl_memo contexts; /* those that have returned the error */
    bool reported;
    bool context_ended;   /* since then */
    uint64_t submissions; /* at that end */
    bool trap_is_due;     /* an assertion was gathered before the driver had stopped its kernel */

    bool pending; /* the next two are gathered, and wait for a call to name. Read without the lock
                   */
    struct fl_fault fault;
    struct fl_clue clue; /* if it has a source */

    /* Of exact mode. These are read without the lock too. */
    bool dumped;      /* a kernel has faulted, so the GPU has stopped for a dump */
    bool dump_is_due; /* and libcuda has yet to finish it */
    bool examined;    /* libcuda has been through a kernel's fault */
} faults FL_PER_PROCESS;

/* How many hooked calls are under way. Threads count apart, so that they share no cache line. */
static struct {
    _Alignas(64) int count;
} calls[32] FL_PER_PROCESS;

static FL_PER_THREAD int *own_calls;

/* This thread holds FL_LOCK_REPORT for a fault, and so takes no further sign of one. */
static FL_PER_THREAD bool looking;

/* What a sticky result stands for if there was no page fault. NULL for any other result. */
static const char *detail_of(int result)
{
    switch (result) {
    case CONTAINED:
        return "a bad access to a peer's memory, or a hardware error";
    case CUDA_ERROR_ILLEGAL_ADDRESS:
        return "an access outside a kernel's shared or local memory";
    case CUDA_ERROR_LAUNCH_TIMEOUT:
        return "a kernel running longer than the display allows";
    case CUDA_ERROR_ASSERT:
        return "an assertion in a kernel";
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
        return "a kernel's stack overflowing, or being corrupted";
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
        return "an illegal instruction";
    case CUDA_ERROR_MISALIGNED_ADDRESS:
        return "a misaligned access";
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
        return "an access to the wrong address space";
    case CUDA_ERROR_INVALID_PC:
        return "a jump to an invalid address";
    case CUDA_ERROR_LAUNCH_FAILED:
        return "an exception in a kernel";
    case TENSOR_MEMORY_LEAK:
        return "a kernel exiting without freeing its tensor memory";
    case EXTERNAL_DEVICE:
        return "an error of an external device that CUDA was waiting for";
    default:
        return NULL;
    }
}

bool fl_cuda_is_sticky(int result)
{
    return detail_of(result);
}

static bool may_be_page_fault(int result)
{
    return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_FAILED;
}

static void begin_looking(void)
{
    fl_lock(FL_LOCK_REPORT);
    looking = true;
}

static void end_looking(void)
{
    looking = false;
    fl_unlock(FL_LOCK_REPORT);
}

static void set_pending(bool pending)
{
    __atomic_store_n(&faults.pending, pending, __ATOMIC_SEQ_CST);
}

/* How an assertion looks to the kernel driver. */
static bool is_bare_trap(const struct fl_testimony *heard)
{
    return heard->fault.type == FL_FAULT_OTHER && !heard->pc_count;
}

/* Makes a new fault pending. It reads the kernel's code now, since a call may be unloading it. */
static void gather(void)
{
    struct fl_testimony heard = {.fault = {.device = FAULTLINE_NO_DEVICE, .type = FL_FAULT_OTHER}};
    bool answered, is_echo;
    struct fl_quiet quiet;

    if (faults.pending)
        return;
    fl_quiet_begin(&quiet);
    answered = fl_kernel_driver_fault(&heard);
    is_echo = faults.trap_is_due && is_bare_trap(&heard);
    if (answered || fl_assertion_failed())
        faults.trap_is_due = !answered;
    if (fl_assertion_failed() || (answered && !is_echo)) {
        faults.fault = heard.fault;
        if (!fl_cuda_instruction_clue(heard.pcs, heard.pc_count, &faults.clue))
            faults.clue.source = 0;
        if (fl_cuda_exact_owns_dump() && (heard.pc_count || is_bare_trap(&heard))) {
            FL_STORE(faults.dumped, true);
            FL_STORE(faults.dump_is_due, !faults.examined);
        }
        set_pending(true);
    }
    fl_quiet_end(&quiet);
}

/* The result tells best what kind of fault it was, but a page that the driver named stays one. */
static void classify(struct fl_fault *fault, bool asserted)
{
    const char *detail = detail_of(asserted ? CUDA_ERROR_ASSERT : fault->result);

    if (fl_fault_has_address(fault) ||
        (fault->type == FL_FAULT_NO_ADDRESS && may_be_page_fault(fault->result) && !asserted))
        return;
    /* Under a dump an assertion has the result of a trap, and libcuda does not always print it. */
    if (fault->result == CUDA_ERROR_LAUNCH_FAILED && faults.dumped && !faults.clue.source)
        detail = "an assertion or a trap in a kernel";
    fault->type = FL_FAULT_OTHER;
    snprintf(fault->detail, sizeof fault->detail, "%s", detail);
}

/* Announces the pending fault. `op` may be NULL. */
static void report(struct fl_op *op)
{
    struct fl_fault *fault = &faults.fault;
    bool asserted = fl_assertion_take(&faults.clue);

    fault->platform = FAULTLINE_PLATFORM_CUDA;
    if (fault->device == FAULTLINE_NO_DEVICE)
        fault->device = (int16_t)fl_kernel_driver_only_device();
    if (asserted && !op && fault->type == FL_FAULT_OTHER)
        fault->result = CUDA_ERROR_ASSERT;
    classify(fault, asserted);
    fl_announce_fault(op, fault, faults.clue.source ? &faults.clue : NULL);
    faults.reported = true;
    faults.context_ended = false;
    set_pending(false);
}

void fl_cuda_failed(struct fl_op *op, int result)
{
    struct fl_memory current;

    if (!fl_cuda_is_sticky(result))
        return;
    current = fl_cuda_memory(FAULTLINE_KIND_DEVICE, 0);
    begin_looking();
    /* The error outlives a reset, so it is new only if work has been accepted since. */
    if (faults.context_ended && fl_work_submissions() != faults.submissions) {
        faults.reported = faults.context_ended = false;
        fl_memo_clear(&faults.contexts);
    }
    if (!fl_memo_get(&faults.contexts, current.context)) {
        fl_memo_set(&faults.contexts, current.context, 1);
        gather();
    }
    if (!faults.pending && !faults.reported) {
        faults.fault =
            (struct fl_fault){.device = FAULTLINE_NO_DEVICE, .type = FL_FAULT_NO_ADDRESS};
        faults.clue.source = 0;
        faults.trap_is_due = result == CUDA_ERROR_ASSERT;
        set_pending(true);
    }
    if (faults.pending) {
        faults.fault.result = result;
        if (faults.fault.device == FAULTLINE_NO_DEVICE)
            faults.fault.device = current.device;
        report(op);
    }
    end_looking();
}

static bool any_call_under_way(void)
{
    for (size_t i = 0; i < FL_COUNT(calls); i++)
        if (__atomic_load_n(&calls[i].count, __ATOMIC_SEQ_CST))
            return true;
    return false;
}

void fl_cuda_call_began(void)
{
    static unsigned threads;

    if (!own_calls)
        own_calls = &calls[FL_ADD(threads, 1) % FL_COUNT(calls)].count;
    FL_ADD(*own_calls, 1);
}

/* If none of the calls that were under way has returned the error, the last one reports it. */
void fl_cuda_call_ended(void)
{
    __atomic_fetch_sub(own_calls, 1, __ATOMIC_SEQ_CST);
    if (!__atomic_load_n(&faults.pending, __ATOMIC_SEQ_CST))
        return;
    begin_looking();
    if (faults.pending && !any_call_under_way())
        report(NULL);
    end_looking();
}

/* Inside libcuda, which may hold its locks: nothing from here on makes a CUDA call. */
static void notice(enum fl_sign sign)
{
    /* After a dump of ours, libcuda goes on to the usual signs. */
    if (looking || fl_lock_depth || (sign == FL_SIGN_DUMP && fl_cuda_exact_owns_dump()))
        return;
    begin_looking();
    if (sign != FL_SIGN_CHANNEL || fl_assertion_failed() || fl_kernel_driver_copy_faulted())
        gather();
    /* After the user's own dump it may abort, and then no call returns. */
    if (faults.pending && (sign == FL_SIGN_DUMP || !any_call_under_way())) {
        bool was_inside = fl_thread_enter();

        report(NULL);
        fl_thread_leave(was_inside);
    }
    if (sign == FL_SIGN_FAULT) {
        faults.examined = true;
        FL_STORE(faults.dump_is_due, false);
    }
    end_looking();
}

static void notice_assertion(void)
{
    notice(FL_SIGN_CHANNEL);
}

void fl_cuda_watch_for_faults(const struct fl_image *libcuda)
{
    fl_kernel_driver_watch(libcuda, notice);
    fl_assertion_watch(libcuda, notice_assertion);
}

/* Even after a wait, which may have been for another stream or device. */
static void look(void)
{
    if (looking || !fl_work_submissions())
        return;
    begin_looking();
    gather();
    if (faults.pending)
        report(NULL);
    end_looking();
}

/* Of the current context. This question disturbs no capture. */
static bool has_failed(void)
{
    CUstreamCaptureStatus status;

    return fl_cuda_is_sticky((int)FL_CUDA(capture_status, CU_STREAM_PER_THREAD, &status));
}

/* Once a dump of ours has stopped the GPU, libcuda crashes in an exit that overtakes the dump. */
static void wait_for_dump(void)
{
    for (int i = 0; i < DUMP_SECONDS * 100 && FL_LOAD(faults.dump_is_due) && !has_failed(); i++)
        usleep(10000);
}

void fl_cuda_ending(void)
{
    struct fl_quiet quiet;

    look();
    fl_quiet_begin(&quiet);
    wait_for_dump();
    fl_quiet_end(&quiet);
}

void fl_cuda_catch_up(void)
{
    if (fl_cuda_exact_owns_dump())
        fl_cuda_ending();
}

bool fl_cuda_context_may_end(void)
{
    fl_cuda_ending();
    return !FL_LOAD(faults.dumped);
}

void fl_cuda_watch_context(CUdevice device)
{
    int multiprocessors = 0;

    FL_CUDA(device_attribute, &multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
    fl_kernel_driver_assign(device, (unsigned)multiprocessors);
    fl_cuda_exact_confirm();
}

void fl_cuda_context_gone(void)
{
    fl_lock(FL_LOCK_REPORT);
    faults.context_ended = faults.reported;
    faults.submissions = fl_work_submissions();
    faults.trap_is_due = false;
    fl_assertion_forget();
    fl_unlock(FL_LOCK_REPORT);
}
