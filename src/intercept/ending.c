#include "intercept/ending.h"

#include "announce/call.h"
#include "announce/gate.h"
#include "announce/out_of_memory.h"
#include "base/json.h"
#include "guard/census.h"
#include "guard/guard.h"
#include "intercept/deep/summary.h"
#include "intercept/hook.h"
#include "intercept/host_faults.h"
#include "process/lock.h"
#include "process/log.h"
#include "record/coverage.h"
#include "record/items.h"
#include "record/outcome.h"
#include "stack/unwind.h"
#include "track/leaks.h"
#include "track/lock.h"
#include "track/race.h"
#include "writer/writer.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct summary {
    uint64_t ranges, live, live_bytes, findings, suppressed, faults;
};

static struct summary summarize(void)
{
    struct fl_record record = fl_writer_view();
    struct fl_cursor cursor = fl_record_list(&record, FL_LIST_USAGE);
    struct summary sum = {0};

    for (const struct fl_usage *usage; (usage = fl_cursor_next(&cursor));) {
        if (usage->kind == FL_KIND_TOTAL) {
            sum.ranges += FL_LOAD(usage->total_count);
            sum.live += FL_LOAD(usage->count);
            sum.live_bytes += FL_LOAD(usage->bytes);
        }
    }
    cursor = fl_record_list(&record, FL_LIST_FINDINGS);
    for (struct fl_finding finding; fl_cursor_next_finding(&cursor, &finding);)
        *(finding.suppressed ? &sum.suppressed : &sum.findings) += finding.count;
    for (cursor = fl_record_list(&record, FL_LIST_FAULTS); fl_cursor_next(&cursor);)
        sum.faults++;
    return sum;
}

static void add_coverage(struct fl_text *text)
{
    struct fl_record record = fl_writer_view();
    struct fl_coverage coverage = {0};

    fl_coverage_add(&coverage, &record);
    fl_text_add(text, "; guarded ");
    fl_coverage_guarded(text, &coverage);
}

static void log_exit(void)
{
    struct fl_entry entry = fl_log_begin(FL_LOG_INFO, "exit");
    struct fl_text *text = &entry.text;
    struct fl_record record = fl_writer_view();
    const struct fl_header *header = record.header;
    struct summary sum = summarize();

    if (entry.json) {
        fl_json_uint(text, "allocations", sum.ranges);
        fl_json_uint(text, "live", sum.live);
        fl_json_uint(text, "live_bytes", sum.live_bytes);
        fl_json_uint(text, "findings", sum.findings);
        fl_json_uint(text, "suppressed", sum.suppressed);
        fl_json_uint(text, "faults", sum.faults);
        fl_json_uint(text, "residency_calls", header->residency_calls);
        fl_json_uint(text, "guarded", header->guarded + fl_record_tail(&record)->guarded_segments);
        fl_json_uint(text, "guard_skipped", header->guard_skipped);
        fl_json_uint(text, "guard_fallbacks", header->guard_fallbacks);
    } else {
        fl_text_add(text,
                    "exit: allocations %" PRIu64 ", still live %" PRIu64 " (%s), findings %" PRIu64
                    ", faults %" PRIu64,
                    sum.ranges, sum.live, fl_bytes(sum.live_bytes).s, sum.findings, sum.faults);
        if (sum.suppressed)
            fl_text_add(text, ", suppressed %" PRIu64, sum.suppressed);
        if (header->residency_calls)
            fl_text_add(text, ", residency calls %" PRIu64, header->residency_calls);
        if (header->guard_on)
            add_coverage(text);
        fl_text_add(text, "\n");
    }
    fl_log_end(&entry);
}

static void log_summaries(void)
{
    struct summary sum;

    if (fl_log_wants(FL_LOG_INFO))
        log_exit();
    if (!fl_options()->deep)
        return;
    sum = summarize();
    if (!sum.findings && !sum.faults)
        fl_deep_summarize();
}

void fl_check_guards(const char *call)
{
    /* A red zone may share its page with the buffer of an unfinished copy. */
    fl_host_lift(0, UINT64_MAX);
    FL_EACH_VENDOR (vendor) {
        struct fl_op op = {.platform = (*vendor)->driver.platform,
                           .driver = &(*vendor)->driver,
                           .site = {.time = fl_now(), .call = fl_writer_string(call)}};

        fl_guard_check_live(&op, NULL, fl_announce_findings);
    }
}

static void announce_races(void)
{
    struct fl_op op = {.waited = true};

    fl_race_collect(&op);
    if (op.has_findings)
        fl_announce_findings(&op);
}

static void run_last_checks(void)
{
    /* A signal's handler may exit from inside a hook, even from a report, with our locks held. */
    if (!fl_process_is_owner() || fl_thread_enter())
        return;
    announce_races();
    FL_EACH_VENDOR (vendor)
        if ((*vendor)->ending)
            (*vendor)->ending();
    if (fl_guard_is_on())
        fl_check_guards("exit");
    fl_thread_leave(false);
}

static void at_exit(int status, void *data FL_UNUSED)
{
    if (fl_process_is_owner())
        fl_writer_note_exit(status);
    run_last_checks();
}

void fl_ending_watch(void)
{
    static bool added; /* children inherit the handler */

    if (!FL_LOAD(added) && !__atomic_exchange_n(&added, true, __ATOMIC_RELAXED))
        on_exit(at_exit, NULL);
}

static void announce_out_of_memory(void)
{
    struct fl_record record = fl_writer_view();
    bool was_inside = fl_thread_enter();

    if (!was_inside)
        fl_track_update();
    if (!was_inside && fl_record_ran_out(&record, record.header->exit_status)) {
        fl_lock(FL_LOCK_REPORT);
        fl_announce_out_of_memory();
        fl_unlock(FL_LOCK_REPORT);
    }
    fl_thread_leave(was_inside);
}

/* A handler may have interrupted malloc, which a report needs. While one runs, its signal is
 * blocked; a program that only blocks a signal that it handles looks the same. A handler with
 * SA_NODEFER, such as Python's faulthandler, blocks nothing, and shows only on the stack.
 */
static bool may_be_in_handler(void)
{
    struct sigaction action;
    sigset_t blocked;
    bool may_not_block = false;

    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        if (sigaction(number, NULL, &action) != 0 ||
            ((action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) &&
             !(action.sa_flags & SA_RESETHAND)))
            continue;
        if (sigismember(&blocked, number) == 1)
            return true;
        may_not_block |= (action.sa_flags & SA_NODEFER) != 0;
    }
    return may_not_block && !fl_unwind_rules_out_handler();
}

/* No mode may turn a failure into a success. */
static int final_status(int status)
{
    FL_EACH_VENDOR (vendor) {
        if ((status & 0xff) || !(*vendor)->hid_fault || !(*vendor)->hid_fault())
            continue;
        if (!may_be_in_handler())
            fl_log(FL_LOG_ERROR, "exiting with status 1 in place of 0, since exact mode may have "
                                 "kept the GPU's fault from the program");
        return EXIT_FAILURE;
    }
    return fl_gate_exit(status);
}

/* A program that fails, or whose GPU has, is not expected to clean up. */
static void announce_leaks(int status)
{
    struct fl_record record = fl_writer_view();
    bool was_inside = fl_thread_enter();

    if (!was_inside && !(status & 0xff) && !fl_record_head(&record, FL_LIST_FAULTS)) {
        fl_track_leaks();
        fl_announce_findings(NULL);
    }
    fl_thread_leave(was_inside);
}

/* Nothing is torn down, since other threads may still be calling. */
static void finish(int given, void *data FL_UNUSED)
{
    int status;

    if (!fl_process_is_owner())
        return;
    if (fl_options()->leaks)
        announce_leaks(given);
    status = final_status(given);
    fl_writer_note_exit(status);
    if (!fl_options()->deep)
        fl_guard_finish();
    announce_out_of_memory();
    log_summaries();
    fl_writer_finish();
    /* glibc lets a handler call exit, and then runs the remaining ones and flushes as usual. */
    if (status != given)
        exit(status);
}

/* Other libraries free memory in destructors that run after ours. A handler that is added now runs
 * after them all.
 */
__attribute__((destructor)) static void finish_last(void)
{
    if (fl_process_phase() == FL_PHASE_RUNNING && on_exit(finish, NULL) != 0)
        finish(0, NULL);
}

void fl_ending_now(void)
{
    if (!fl_process_is_owner() || may_be_in_handler())
        return;
    run_last_checks();
    announce_out_of_memory();
}

/* Returns the status to end with. */
static int end_now(int status, bool orderly)
{
    if (!fl_process_is_owner())
        return status;
    fl_writer_note_exit(status);
    fl_ending_now();
    status = final_status(status);
    fl_writer_note_exit(status);
    if (status && !orderly) {
        fl_writer_abort();
        return status;
    }
    if ((fl_log_wants(FL_LOG_INFO) || fl_options()->deep) && !may_be_in_handler())
        log_summaries();
    fl_writer_finish();
    return status;
}

typedef void exit_function(int status);

static exit_function *next_exit, *next_quick_exit;

/* Now, because a forked child of a threaded program may find the dynamic linker's locks held. */
__attribute__((constructor)) static void find_next(void)
{
    next_exit = fl_images_symbol(FL_IN_LAYER, "_exit");
    next_quick_exit = fl_images_symbol(FL_IN_LAYER, "quick_exit");
}

/* Workers end with _exit(0). Any other status is how runtimes abort, and keeps the record. */
FL_EXPORT void _exit(int status)
{
    status = end_now(status, false);
    if (next_exit)
        next_exit(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

FL_EXPORT void _Exit(int status)
{
    _exit(status);
}

FL_EXPORT void quick_exit(int status)
{
    status = end_now(status, true);
    if (!next_quick_exit)
        find_next();
    next_quick_exit(status);
    __builtin_unreachable();
}
