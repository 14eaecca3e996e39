/* The report for scripts: one object on one line. faultline-json(7) lists its members. */
#include "base/json.h"
#include "cli/command.h"
#include "cli/report/summary.h"
#include "record/names.h"

#include <string.h>

struct printer {
    const struct fl_summary *summary;
    struct fl_text out;
};

/* Prints all but the last byte, which tells whether a comma is due. */
static void drain(struct fl_text *out)
{
    char last = fl_need_text(out)[--out->length];

    fl_print(out);
    fl_text_raw(out, &last, 1);
}

static void open_party(struct printer *printer, const char *key, const struct fl_party *party)
{
    struct fl_ranks ranks = fl_party_ranks(printer->summary, party);

    fl_json_open(&printer->out, key, '{');
    fl_json_uint(&printer->out, "processes", party->count);
    fl_ranks_json(&printer->out, "ranks", &ranks);
    fl_ranks_free(&ranks);
}

static void add_party(struct printer *printer, const char *key, const struct fl_party *party)
{
    open_party(printer, key, party);
    fl_json_close(&printer->out, '}');
}

/* The example is an object, whose members become the group's. */
static void add_example(struct fl_text *out, const struct fl_group *group)
{
    fl_text_raw(out, ",", 1);
    fl_text_raw(out, group->example + 1, strlen(group->example) - 2);
}

static void add_problem(struct fl_text *out, const struct fl_group *group)
{
    fl_json_uint(out, "occurrences", group->count);
    add_example(out, group);
}

static void add_row(struct fl_text *out, const struct fl_group *group)
{
    fl_json_string(out, "platform", fl_platform_name(group->platform));
    fl_json_index(out, "device", group->device);
    fl_json_string(out, "kind", fl_kind_name(group->kind));
    fl_json_uint(out, "peak_bytes", group->peak_bytes);
    fl_json_index(out, "peak_rank", group->peak.rank);
    fl_json_int(out, "peak_pid", group->peak.pid);
    fl_json_uint(out, "final_bytes", group->bytes);
    fl_json_uint(out, "allocations", group->count);
}

static void add_leak(struct fl_text *out, const struct fl_group *group)
{
    fl_json_string(out, "platform", fl_platform_name(group->platform));
    fl_json_string(out, "kind", fl_kind_name(group->kind));
    fl_json_uint(out, "blocks", group->count);
    fl_json_uint(out, "bytes", group->bytes);
    fl_json_uint(out, "bytes_at_exit", group->exited_bytes);
    fl_json_uint(out, "pooled_bytes", group->pooled_bytes);
    add_example(out, group);
}

static void add_live_blocks(struct fl_text *out, const struct fl_group *group)
{
    fl_json_uint(out, "blocks", group->count);
    fl_json_uint(out, "bytes", group->bytes);
    fl_json_uint(out, "bytes_at_exit", group->exited_bytes);
    add_example(out, group);
}

static void add_run(struct fl_text *out, const char *key, const struct fl_run_info *run)
{
    fl_json_open(out, key, '{');
    fl_run_json(out, run);
    fl_json_uint(out, "processes", run->processes);
    fl_json_close(out, '}');
}

static void add_runs(struct printer *printer)
{
    const struct fl_run_list *runs = &printer->summary->runs, *all = &printer->summary->candidates;

    fl_json_open(&printer->out, "runs", '[');
    for (size_t i = 0; i < runs->count; i++)
        add_run(&printer->out, NULL, &runs->items[i]);
    if (!runs->count)
        add_run(&printer->out, NULL, &all->items[all->count - 1]);
    fl_json_close(&printer->out, ']');
    fl_json_open(&printer->out, "runs_left_out", '[');
    for (size_t i = 0; i + 1 < all->count; i++)
        if (all->items[i].processes)
            add_run(&printer->out, NULL, &all->items[i]);
    fl_json_close(&printer->out, ']');
}

static void add_topic(struct printer *printer, const char *key, enum fl_topic topic,
                      void (*add)(struct fl_text *out, const struct fl_group *group))
{
    const struct fl_groups *groups = &printer->summary->topics[topic];

    fl_json_open(&printer->out, key, '[');
    for (size_t i = 0; i < groups->count; i++) {
        open_party(printer, NULL, &groups->items[i].party);
        add(&printer->out, &groups->items[i]);
        if (add == add_problem)
            add_run(&printer->out, "last_run",
                    fl_party_run(printer->summary, &groups->items[i].party));
        fl_json_close(&printer->out, '}');
        drain(&printer->out);
    }
    fl_json_close(&printer->out, ']');
}

static void add_first(struct printer *printer, const char *key, const struct fl_ending *ending)
{
    struct fl_text *out = &printer->out;

    if (!ending) {
        fl_json_null(out, key);
        return;
    }
    fl_json_open(out, key, '{');
    fl_json_index(out, "rank", ending->process.rank);
    fl_json_int(out, "pid", ending->process.pid);
    fl_json_uint(out, "time_us", (ending->failed_at ?: ending->last_seen) / 1000);
    fl_json_string(out, "blame", ending->faulted ? fl_blame_name(ending->cause.blame) : NULL);
    fl_json_string(out, "kind", ending->cause.kind);
    fl_json_string(out, "operator", ending->operator_name);
    fl_json_close(out, '}');
}

static void add_endings(struct printer *printer)
{
    const struct fl_summary *summary = printer->summary;
    const struct fl_groups *groups = &summary->topics[FL_TOPIC_ENDINGS];
    struct fl_firsts first = fl_endings_first(summary->endings, &summary->runs);

    fl_json_open(&printer->out, "endings", '[');
    for (size_t i = 0; i < groups->count; i++) {
        const struct fl_ending *ending = &summary->endings[groups->items[i].party.intervals->first];

        open_party(printer, NULL, &groups->items[i].party);
        fl_json_index(&printer->out, "status", ending->status);
        fl_json_index(&printer->out, "signal", ending->signal ?: -1);
        fl_json_close(&printer->out, '}');
    }
    fl_json_close(&printer->out, ']');
    add_first(printer, "first_to_fail", first.failed);
    add_first(printer, "first_to_fall_silent", first.silent);
}

static void add_processes(struct printer *printer)
{
    const struct fl_summary *summary = printer->summary;
    struct fl_text *out = &printer->out;

    fl_json_uint(out, "processes", summary->process_count);
    fl_json_uint(out, "hosts", summary->host_count);
    for (enum fl_fate fate = 0; fate < FL_FATE_COUNT; fate++)
        add_party(printer, fl_fate_name(fate), &summary->fates[fate]);
    add_endings(printer);
    add_party(printer, "missed_calls", &summary->short_of_memory);
    open_party(printer, "dropped_history", &summary->dropping);
    fl_json_uint(out, "events", summary->dropped);
    fl_json_close(out, '}');
}

static void add_counters(struct printer *printer)
{
    const struct fl_summary *summary = printer->summary;
    struct fl_text *out = &printer->out;

    fl_json_open(out, "residency", '{');
    add_party(printer, "off", &summary->residency_modes[FL_RESIDENCY_OFF]);
    add_party(printer, "host", &summary->residency_modes[FL_RESIDENCY_HOST]);
    add_party(printer, "all", &summary->residency_modes[FL_RESIDENCY_ALL]);
    fl_json_uint(out, "calls", summary->residency_calls);
    fl_json_uint(out, "failures", summary->residency_failures);
    fl_json_uint(out, "nanoseconds", summary->residency_time);
    fl_json_close(out, '}');

    open_party(printer, "guard", &summary->guarding);
    fl_coverage_json(out, &summary->coverage);
    fl_json_close(out, '}');
}

void fl_summary_json(const struct fl_summary *summary)
{
    struct printer printer = {.summary = summary};

    fl_json_open(&printer.out, NULL, '{');
    add_runs(&printer);
    add_processes(&printer);
    add_topic(&printer, "faults", FL_TOPIC_FAULTS, add_problem);
    add_topic(&printer, "findings", FL_TOPIC_FINDINGS, add_problem);
    fl_json_uint(&printer.out, "suppressed", summary->suppressed);
    add_topic(&printer, "out_of_memory", FL_TOPIC_OUT_OF_MEMORY, add_problem);
    add_topic(&printer, "last_seen", FL_TOPIC_STALLS, add_problem);
    add_topic(&printer, "memory", FL_TOPIC_MEMORY, add_row);
    add_topic(&printer, "peaks", FL_TOPIC_PEAKS, add_example);
    add_topic(&printer, "never_freed", FL_TOPIC_NEVER_FREED, add_leak);
    add_topic(&printer, "never_freed_blocks", FL_TOPIC_LIVE_BLOCKS, add_live_blocks);
    add_counters(&printer);
    fl_json_close(&printer.out, '}');
    fl_text_add(&printer.out, "\n");
    fl_print(&printer.out);
    fl_text_free(&printer.out);
}
