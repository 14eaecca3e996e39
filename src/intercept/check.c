/* faultline_check: what has gone wrong since the last call, for a runner of tests. */
#include "announce/announce.h"
#include "announce/call.h"
#include "intercept/api.h"
#include "intercept/ending.h"
#include "process/memo.h"
#include "render/render.h"
#include "track/lock.h"
#include "writer/writer.h"

/* From each fault and finding to its count at the last call. Under FL_LOCK_REPORT. */
static struct fl_memo counts FL_PER_PROCESS;

static uint32_t new_occurrences(const void *item, uint64_t count)
{
    uint32_t earlier = fl_memo_get(&counts, fl_ref_of(item));

    fl_memo_set(&counts, fl_ref_of(item), (uint32_t)count);
    return (uint32_t)count - earlier;
}

static uint64_t add_faults(struct fl_text *text, const struct fl_source *source)
{
    struct fl_cursor cursor = fl_record_list(source->record, FL_LIST_FAULTS);
    uint64_t count = 0;

    for (const struct fl_fault *fault;
         (fault = fl_cursor_next(&cursor)) && new_occurrences(fault, 1); count++) {
        struct fl_diagnosis *diagnosis = malloc(sizeof *diagnosis);

        text->failed |= !diagnosis;
        if (diagnosis) {
            fl_track_lock();
            fl_diagnose(source, fault, NULL, diagnosis);
            fl_track_unlock();
            fl_diagnosis_text(text, source, diagnosis);
        }
        free(diagnosis);
    }
    return count;
}

static uint64_t add_findings(struct fl_text *text, const struct fl_source *source)
{
    struct fl_cursor cursor = fl_record_list(source->record, FL_LIST_FINDINGS);
    uint64_t sum = 0;

    for (const struct fl_stored_finding *stored; (stored = fl_cursor_next(&cursor));) {
        struct fl_finding finding = fl_finding_decode(stored);
        uint32_t count;

        if (finding.suppressed || !fl_finding_is_certain(&finding) ||
            !fl_finding_is_announced(stored))
            continue;
        count = new_occurrences(stored, finding.count);
        sum += count;
        if (count) {
            fl_announce_name_frames(fl_render_finding, &finding);
            fl_finding_text(text, source, &finding);
        }
    }
    return sum;
}

/* The waits pass through the hooks, as the program's own would. */
static int check(const void *caller, struct faultline_problems *problems, struct fl_text *text)
{
    struct fl_record record = fl_writer_view();
    struct fl_source source = {.record = &record, .resolver = &fl_announce_resolver};
    bool was_inside;

    if (fl_thread_is_inside || fl_lock_depth)
        return -EDEADLK;
    FL_EACH_VENDOR (vendor)
        if ((*vendor)->wait_for_all)
            (*vendor)->wait_for_all(caller);
    was_inside = fl_thread_enter();
    if (fl_guard_is_on())
        fl_check_guards("faultline_check");
    fl_lock(FL_LOCK_REPORT);
    problems->faults = add_faults(text, &source);
    problems->findings = add_findings(text, &source);
    fl_unlock(FL_LOCK_REPORT);
    fl_thread_leave(was_inside);
    return text->failed || fl_writer_has_gaps() ? -ENOMEM : 0;
}

FL_EXPORT int faultline_check(struct faultline_problems *out, size_t out_size, char **report)
{
    struct faultline_problems problems = {0};
    struct fl_text text = {0};
    int saved = errno, result = 0;

    if (!out && out_size)
        return -EINVAL;
    if (fl_process_is_owner())
        result = check(__builtin_return_address(0), &problems, &text);
    if (out_size) {
        memset(out, 0, out_size);
        memcpy(out, &problems, fl_min(out_size, sizeof problems));
    }
    if (report)
        *report = text.data;
    else
        fl_text_free(&text);
    errno = saved;
    return result;
}
