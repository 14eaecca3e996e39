/* The report for people. */
#include "cli/page.h"
#include "cli/report/summary.h"
#include "record/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define ROW "  %-13s %-11s %10s %10s %11s%s%s\n"

struct printer {
    const struct fl_summary *summary;
    size_t limit;
    struct fl_text names;
};

/* "ranks 3, 17-40", valid until the next call. */
static const char *who(struct printer *printer, const struct fl_party *party)
{
    struct fl_ranks ranks = fl_party_ranks(printer->summary, party);

    fl_text_clear(&printer->names);
    fl_ranks_text(&printer->names, &ranks);
    fl_ranks_free(&ranks);
    return fl_need_text(&printer->names);
}

static struct fl_words member_name(struct fl_member member)
{
    struct fl_words words;

    if (member.rank < 0)
        snprintf(words.s, sizeof words.s, "pid %d", member.pid);
    else
        snprintf(words.s, sizeof words.s, "rank %d", member.rank);
    return words;
}

/* A line about those processes, if there are any. */
static void about(struct printer *printer, const struct fl_party *party, const char *fact)
{
    if (party->count)
        fl_page_line(2, FL_STYLE_PLAIN, "%s: %s", who(printer, party), fact);
}

static void heading(const char *title, const char *remark)
{
    putchar('\n');
    fl_page_line(0, FL_STYLE_BOLD, "%s%s%s", title, *remark ? ": " : "", remark);
}

static void print_runs(const struct fl_run_list *runs)
{
    const struct fl_run_info *latest = &runs->items[runs->count - 1];

    if (runs->count == 1)
        fl_page_line(2, FL_STYLE_PLAIN, "the run started %s: %s", fl_run_date(latest).s,
                     latest->program);
    else
        fl_page_line(2, FL_STYLE_PLAIN, "%zu runs, of which the latest started %s: %s", runs->count,
                     fl_run_date(latest).s, latest->program);
}

/* One of them may be what the reader is looking for. */
static void print_left_out(const struct fl_run_list *candidates)
{
    const struct fl_run_info *troubled = NULL;
    size_t count = 0;

    for (size_t i = 0; i + 1 < candidates->count; i++) {
        count += candidates->items[i].processes != 0;
        troubled = candidates->items[i].has_problems ? &candidates->items[i] : troubled;
    }
    if (count)
        fl_page_line(2, FL_STYLE_DIM, "left out: %s, which --runs=all shows",
                     fl_counted(count, "earlier run").s);
    if (troubled)
        fl_page_line(4, FL_STYLE_DIM, "the last with a fault or a finding started %s: %s",
                     fl_run_date(troubled).s, troubled->program);
}

static void print_clean_run(const struct fl_run_list *candidates)
{
    const struct fl_run_info *run = &candidates->items[candidates->count - 1];

    fl_page_line(0, FL_STYLE_BOLD, "The latest run ended well, with no fault or finding");
    fl_page_line(2, FL_STYLE_PLAIN, "it started %s: %s", fl_run_date(run).s, run->program);
    fl_page_line(2, FL_STYLE_PLAIN, "for its peaks and leaks, run it again with --dir");
    print_left_out(candidates);
}

static void print_endings(struct printer *printer)
{
    const struct fl_groups *groups = &printer->summary->topics[FL_TOPIC_ENDINGS];

    for (const struct fl_group *group = groups->items; group < groups->items + groups->count;
         group++) {
        struct fl_text how = {0};

        fl_ending_text(&how, &printer->summary->endings[group->party.intervals->first]);
        about(printer, &group->party, fl_need_text(&how));
        fl_text_free(&how);
    }
}

static void print_firsts(const struct fl_summary *summary)
{
    struct fl_firsts first = fl_endings_first(summary->endings, &summary->runs);
    struct fl_text how = {0};

    if (first.failed) {
        if (first.failed->faulted)
            fl_text_add(&how, "with a GPU fault%s%s (blame: %s; kind: %s)",
                        first.failed->operator_name ? " in " : "",
                        first.failed->operator_name ?: "", fl_blame_name(first.failed->cause.blame),
                        first.failed->cause.kind);
        else
            fl_ending_text(&how, first.failed);
        fl_page_line(
            0, FL_STYLE_BOLD, "first %sto fail: %s, %s, %s into the run",
            first.silent ? "known " : "", member_name(first.failed->process).s, fl_need_text(&how),
            fl_duration(first.failed->failed_at - fl_min(first.began, first.failed->failed_at)).s);
    }
    if (first.silent)
        fl_page_line(
            0, FL_STYLE_BOLD, "first to fall silent: %s, killed at some time after %s into the run",
            member_name(first.silent->process).s,
            fl_duration(first.silent->last_seen - fl_min(first.began, first.silent->last_seen)).s);
    fl_text_free(&how);
}

static void print_processes(struct printer *printer)
{
    const struct fl_summary *summary = printer->summary;

    fl_page_line(0, FL_STYLE_BOLD, "%s on %s", fl_counted(summary->process_count, "process").s,
                 fl_counted(summary->host_count, "host").s);
    print_runs(&summary->runs);
    print_left_out(&summary->candidates);
    print_endings(printer);
    about(printer, &summary->short_of_memory,
          "the layer ran out of memory and missed some calls, so the figures may be wrong");
    if (summary->dropped)
        fl_page_line(2, FL_STYLE_PLAIN,
                     "%s: dropped %s from the history, which a fault's verdict may miss but the "
                     "sizes below do not; FAULTLINE_HISTORY keeps more",
                     who(printer, &summary->dropping), fl_counted(summary->dropped, "old event").s);
}

static void print_rest(const struct printer *printer, size_t count)
{
    if (count > printer->limit)
        fl_page_line(2, FL_STYLE_DIM, "and %zu more, which --all shows", count - printer->limit);
}

static void print_last_run(const struct fl_summary *summary, const struct fl_party *party)
{
    const struct fl_run_info *run = fl_party_run(summary, party);

    if (summary->runs.count == 1)
        return;
    if (run == &summary->runs.items[summary->runs.count - 1])
        fl_page_line(4, FL_STYLE_DIM, "seen in the latest run");
    else
        fl_page_line(4, FL_STYLE_PLAIN, "not in the latest run; last seen in that of %s: %s",
                     fl_run_date(run).s, run->program);
}

static void print_problem(struct printer *printer, const struct fl_group *group,
                          enum fl_style style)
{
    const char *details = strchrnul(group->example, '\n');
    struct fl_member first = printer->summary->processes[group->party.intervals->first];

    fl_page_line(2, style, "%s: %.*s", who(printer, &group->party), (int)(details - group->example),
                 group->example);
    fl_page_text(details, 2, 4, FL_STYLE_PLAIN);
    if (group->party.count > 1)
        fl_page_line(4, FL_STYLE_DIM, "%" PRIu64 " times in %zu processes; shown for %s",
                     group->count, group->party.count, member_name(first).s);
    print_last_run(printer->summary, &group->party);
}

static void print_problems(struct printer *printer, enum fl_topic topic, const char *title,
                           enum fl_style style)
{
    const struct fl_groups *groups = &printer->summary->topics[topic];
    const struct fl_party *incomplete = &printer->summary->incomplete;

    heading(title, groups->count ? "" : incomplete->count ? "none recorded" : "none");
    for (size_t i = 0; i < fl_min(groups->count, printer->limit); i++)
        print_problem(printer, &groups->items[i], style);
    print_rest(printer, groups->count);
    about(printer, incomplete, "the record is incomplete, so some may be missing");
}

static bool same_device(const struct fl_group *a, const struct fl_group *b)
{
    return a->platform == b->platform && a->device == b->device;
}

static void print_row(const struct fl_group *row, bool first, bool with_process)
{
    char count[24];

    snprintf(count, sizeof count, "%" PRIu64, row->count);
    printf(ROW, first ? fl_device_name(row->platform, row->device).s : "", fl_kind_name(row->kind),
           fl_bytes(row->peak_bytes).s, fl_bytes(row->bytes).s, count, with_process ? "  " : "",
           with_process ? member_name(row->peak).s : "");
}

static void print_memory(const struct fl_summary *summary)
{
    const struct fl_groups *groups = &summary->topics[FL_TOPIC_MEMORY];
    bool several = summary->process_count > 1, borrowed = false;

    heading("Memory", !groups->count ? "none"
                      : several      ? "the peak of any one process, and the final sum of all"
                                     : "");
    if (groups->count)
        printf(ROW, "device", "kind", "peak", "final", "allocations", "",
               several ? "  peak in" : "");
    for (size_t i = 0; i < groups->count; i++) {
        const struct fl_group *row = &groups->items[i];

        print_row(row, i == 0 || !same_device(row, row - 1), several);
        borrowed |= row->kind != FL_KIND_TOTAL && !fl_kind_is_own(row->kind);
    }
    if (borrowed)
        fl_page_line(2, FL_STYLE_DIM,
                     "a total covers the rows above it, so physical memory counts once however "
                     "often it is mapped");
}

/* Ranks mostly have a device each, and do the same on it. So unless all are wanted, the highest
 * peak stands for them.
 */
static void print_peaks(const struct printer *printer)
{
    const struct fl_groups *groups = &printer->summary->topics[FL_TOPIC_PEAKS];
    const struct fl_group *highest = groups->items;

    if (!groups->count)
        return;
    for (size_t i = 0; i < groups->count; i++)
        if (groups->items[i].peak_bytes > highest->peak_bytes)
            highest = &groups->items[i];
    heading("At the peak", "");
    for (const struct fl_group *group = groups->items; group < groups->items + groups->count;
         group++) {
        const char *details = strchrnul(group->example, '\n');

        if (group != highest && printer->limit != SIZE_MAX)
            continue;
        fl_page_line(2, FL_STYLE_PLAIN, "%s: %.*s", member_name(group->peak).s,
                     (int)(details - group->example), group->example);
        fl_page_text(details, 2, 4, FL_STYLE_PLAIN);
    }
    if (groups->count > 1 && printer->limit != SIZE_MAX)
        fl_page_line(2, FL_STYLE_DIM, "and %s, which --all shows",
                     fl_counted(groups->count - 1, "other peak").s);
}

static void print_leak(struct printer *printer, const struct fl_group *group, const char *what,
                       const char *unit)
{
    uint64_t unexited = group->bytes - group->exited_bytes;

    fl_page_line(2, FL_STYLE_PLAIN, "%s of %s in %s, %s", fl_bytes(group->bytes).s, what,
                 fl_counted(group->count, unit).s, who(printer, &group->party));
    fl_page_text(group->example, 4, 2, FL_STYLE_PLAIN);
    if (unexited && printer->summary->fates[FL_FATE_EXITED].count)
        fl_page_line(4, FL_STYLE_DIM, "%s of it in processes that did not exit",
                     group->exited_bytes ? fl_bytes(unexited).s : "all");
}

/* A range that a pool carved up is no leak of the line that made the pool grow. */
static void print_live_ranges(struct printer *printer, const struct fl_groups *groups)
{
    uint64_t pooled = 0;
    size_t count = 0;

    for (size_t i = 0; i < groups->count; i++) {
        const struct fl_group *group = &groups->items[i];

        if (group->pooled_bytes && group->pooled_bytes == group->bytes)
            pooled += fl_kind_is_own(group->kind) ? group->bytes : 0;
        else if (count++ < printer->limit)
            print_leak(printer, group, fl_kind_phrase(group->kind), "allocation");
    }
    print_rest(printer, count);
    if (pooled)
        fl_page_line(2, FL_STYLE_DIM, "pools kept %s from the driver, their blocks included",
                     fl_bytes(pooled).s);
}

static void print_never_freed(struct printer *printer)
{
    const struct fl_summary *summary = printer->summary;
    const struct fl_groups *groups = &summary->topics[FL_TOPIC_NEVER_FREED];
    const struct fl_groups *blocks = &summary->topics[FL_TOPIC_LIVE_BLOCKS];
    bool unexited = summary->fates[FL_FATE_EXITED].count < summary->process_count;

    heading("Never freed", groups->count ? "" : "nothing");
    for (size_t i = 0; i < fl_min(blocks->count, printer->limit); i++)
        print_leak(printer, &blocks->items[i], "pooled memory", "block");
    print_rest(printer, blocks->count);
    print_live_ranges(printer, groups);
    if (groups->count && unexited)
        fl_page_line(2, FL_STYLE_DIM, "a process that did not exit might have freed this later");
}

static void print_residency(struct printer *printer)
{
    static const char *const modes[] = {
        [FL_RESIDENCY_OFF] = "off",
        [FL_RESIDENCY_HOST] = "for host memory",
        [FL_RESIDENCY_ALL] = "for host, device and shared memory",
    };
    const struct fl_summary *summary = printer->summary;
    size_t users = 0;

    for (size_t mode = 0; mode < FL_COUNT(modes); mode++)
        users += summary->residency_modes[mode].count;
    heading("Residency", users ? "" : "not needed, since only Level Zero memory has it");
    for (size_t mode = 0; mode < FL_COUNT(modes); mode++)
        about(printer, &summary->residency_modes[mode], modes[mode]);
    if (users && !summary->residency_calls)
        fl_page_line(2, FL_STYLE_PLAIN, "the layer made nothing resident");
    else if (users)
        fl_page_line(2, FL_STYLE_PLAIN, "the layer made %s, which took %s; %" PRIu64 " failed",
                     fl_counted(summary->residency_calls, "call").s,
                     fl_duration(summary->residency_time).s, summary->residency_failures);
}

static void print_guard(struct printer *printer)
{
    const struct fl_summary *summary = printer->summary;
    struct fl_text guarded = {0}, rest = {0};

    if (!summary->guarding.count)
        return;
    heading("Guard mode", who(printer, &summary->guarding));
    fl_coverage_guarded(&guarded, &summary->coverage);
    fl_coverage_unguarded(&rest, &summary->coverage);
    fl_page_line(2, FL_STYLE_PLAIN, "guarded %s", fl_need_text(&guarded));
    if (rest.length)
        fl_page_line(2, FL_STYLE_PLAIN, "not guarded: %s", fl_need_text(&rest));
    fl_text_free(&guarded);
    fl_text_free(&rest);
}

void fl_summary_text(const struct fl_summary *summary, size_t limit)
{
    struct printer printer = {.summary = summary, .limit = limit};

    if (!summary->process_count) {
        print_clean_run(&summary->candidates);
        return;
    }
    print_firsts(summary);
    print_processes(&printer);
    print_problems(&printer, FL_TOPIC_FAULTS, "Faults", FL_STYLE_RED);
    print_problems(&printer, FL_TOPIC_FINDINGS, "Findings", FL_STYLE_YELLOW);
    if (summary->suppressed)
        fl_page_line(2, FL_STYLE_DIM, "%s suppressed",
                     fl_counted(summary->suppressed, "finding").s);
    if (summary->topics[FL_TOPIC_OUT_OF_MEMORY].count)
        print_problems(&printer, FL_TOPIC_OUT_OF_MEMORY, "Out of memory", FL_STYLE_YELLOW);
    if (summary->topics[FL_TOPIC_STALLS].count)
        print_problems(&printer, FL_TOPIC_STALLS, "Last seen", FL_STYLE_PLAIN);
    print_memory(summary);
    print_peaks(&printer);
    print_never_freed(&printer);
    print_residency(&printer);
    print_guard(&printer);
    fl_text_free(&printer.names);
}
