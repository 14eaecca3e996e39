#include "intercept/deep/summary.h"

#include "base/json.h"
#include "guard/deferred.h"
#include "intercept/deep/variables.h"
#include "intercept/hook.h"
#include "process/log.h"
#include "record/coverage.h"
#include "writer/writer.h"

#include <inttypes.h>

static bool finds_stream_races(void)
{
    return fl_options()->races && fl_options()->launches;
}

static bool finds_host_races(void)
{
    return fl_options()->host_races && fl_options()->launches &&
           fl_vendor_driver(FAULTLINE_PLATFORM_CUDA);
}

static void add_checked(struct fl_text *text, const struct fl_coverage *coverage)
{
    if (fl_guard_is_on()) {
        fl_text_add(text, "; overruns and stale pointers in ");
        fl_coverage_guarded(text, coverage);
    }
    if (finds_stream_races())
        fl_text_add(text, "; missing waits; frees that race with a stream");
    if (finds_host_races())
        fl_text_add(text, "; races with the host");
}

static void add_unchecked(struct fl_text *text, const struct fl_coverage *coverage)
{
    if (fl_coverage_total(coverage) > coverage->counts[FL_COVER_GUARDED]) {
        fl_text_add(text, "; the other allocations (");
        fl_coverage_unguarded(text, coverage);
        fl_text_add(text, ")");
    }
    if (fl_deferred_reused())
        fl_text_add(text,
                    "; stale pointers to %" PRIu64
                    " of a long loop's allocations, which needs --guard-unmap=1",
                    fl_deferred_reused());
    fl_deep_add_overridden(text);
    if (fl_writer_has_gaps())
        fl_text_add(text, "; what the layer had no memory to follow");
    fl_text_add(text, fl_guard_is_on() ? "; reads of the padding beside a block"
                                       : "; overruns and stale pointers");
    if (!finds_stream_races())
        fl_text_add(text, "; missing waits");
}

/* Each sees a read of the padding. Only NVIDIA has a sanitizer that needs no new build. */
static const char *next_command(void)
{
    return fl_vendor_driver(FAULTLINE_PLATFORM_CUDA) ? "faultline run --sanitizer=memcheck"
                                                     : "faultline run --deep --guard-align=1";
}

/* Each item of a list starts with its separator. */
static const char *items_of(const struct fl_text *list)
{
    return list->length ? list->data + strlen("; ") : "nothing";
}

void fl_deep_summarize(void)
{
    struct fl_record record = fl_writer_view();
    struct fl_text checked = {0}, unchecked = {0};
    struct fl_coverage coverage = {0};
    struct fl_entry entry;

    if (fl_self.rank > 0 || !fl_log_wants(FL_LOG_WARN) || !fl_record_head(&record, FL_LIST_USAGE))
        return;
    fl_coverage_add(&coverage, &record);
    if (fl_guard_is_on() && !fl_coverage_total(&coverage))
        return;
    add_checked(&checked, &coverage);
    add_unchecked(&unchecked, &coverage);
    entry = fl_log_begin(FL_LOG_INFO, "deep");
    entry.text.failed |= checked.failed || unchecked.failed;
    if (entry.json) {
        fl_coverage_json(&entry.text, &coverage);
        fl_json_string(&entry.text, "checked", items_of(&checked));
        fl_json_string(&entry.text, "unchecked", items_of(&unchecked));
        fl_json_string(&entry.text, "next_step", next_command());
    } else {
        fl_text_add(&entry.text, "--deep found nothing in this %s. Checked: %s\n",
                    fl_self.rank ? "process" : "rank", items_of(&checked));
        fl_text_add(&entry.text, "  Not checked: %s. Next: %s\n", items_of(&unchecked),
                    next_command());
    }
    fl_log_end(&entry);
    fl_text_free(&checked);
    fl_text_free(&unchecked);
}
