#include "cli/report/endings.h"

struct fl_ending fl_ending_of(const struct fl_record *record)
{
    const struct fl_header *header = record->header;
    struct fl_end end = fl_record_tail(record)->end;
    struct fl_cursor cursor = fl_record_list(record, FL_LIST_FAULTS);
    struct fl_ending ending = {.process = {header->rank, header->pid},
                               .fate = fl_fate_of(record),
                               .status = header->exiting && !end.signal ? header->exit_status : -1,
                               .signal = (int)(end.signal & 0x7f),
                               .last_seen = fl_last_sign_of_life(record)};
    uint64_t failed = ending.status > 0 || ending.signal ? end.time ?: header->ended : 0;

    for (const struct fl_fault *fault; (fault = fl_cursor_next(&cursor)); ending.faulted = true)
        failed = fault->noticed.time;
    ending.failed_at = failed ? header->started_realtime + (failed - header->started) : 0;
    return ending;
}

void fl_ending_text(struct fl_text *text, const struct fl_ending *ending)
{
    if (ending->signal)
        fl_text_add(text, "killed by signal %d (%s)", ending->signal, strsignal(ending->signal));
    else if (ending->fate == FL_FATE_RUNNING)
        fl_text_add(text, "still running");
    else if (ending->status > 0 || (ending->status == 0 && ending->fate == FL_FATE_EXITED))
        fl_text_add(text, "exited with status %d", ending->status);
    else if (ending->fate == FL_FATE_EXITED)
        fl_text_add(text, "exited");
    else if (ending->fate == FL_FATE_KILLED)
        fl_text_add(text, "killed, or aborted%s", ending->status ? "" : ", while exiting");
    if (ending->fate == FL_FATE_UNKNOWN)
        fl_text_add(
            text,
            "%sthe record could not grow, or is an early copy of one on its own host, so it "
            "lacks the end of the run",
            ending->signal || ending->status > 0 ? "; " : "");
}

/* Distinct ranks are one job, even if one died before the others began and so seems another run. */
static bool are_distinct_ranks(const struct fl_ending *endings, size_t count)
{
    struct fl_table seen = {0};
    bool distinct = count > 1;

    for (size_t i = 0; distinct && i < count; i++)
        distinct = endings[i].process.rank >= 0 &&
                   fl_table_mark(&seen, fl_mix(0, (uint64_t)endings[i].process.rank + 1));
    fl_table_free(&seen);
    return distinct;
}

struct fl_firsts fl_endings_first(const struct fl_ending *endings, const struct fl_run_list *runs)
{
    struct fl_firsts first = {.began = UINT64_MAX};
    bool takes_all = are_distinct_ranks(endings, runs->member_count);

    for (size_t i = 0; i < runs->member_count; i++) {
        const struct fl_run_info *run = fl_run_of(runs, i);
        const struct fl_ending *ending = &endings[i];

        if (!takes_all &&
            (run != &runs->items[runs->count - 1] || (run->processes < 2 && !ending->faulted)))
            continue;
        first.began = fl_min(first.began, run->began);
        if (ending->failed_at && (!first.failed || ending->failed_at < first.failed->failed_at))
            first.failed = ending;
        if (!ending->failed_at && ending->fate == FL_FATE_KILLED &&
            (!first.silent || ending->last_seen < first.silent->last_seen))
            first.silent = ending;
    }
    /* A peer's death makes a process fail, but does not make its GPU fault. */
    if (first.failed && first.silent &&
        (first.failed->faulted || first.silent->last_seen > first.failed->failed_at))
        first.silent = NULL;
    return first;
}
