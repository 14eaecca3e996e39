#include "cli/report/summary.h"

#include "base/json.h"
#include "cli/command.h"
#include "cli/records.h"
#include "diagnose/operator.h"
#include "record/names.h"
#include "record/outcome.h"
#include "render/holders.h"
#include "render/render.h"
#include "render/stall.h"

#include <stdlib.h>

/* Adds the process at hand, which is the latest. */
static void join(const struct fl_summary *summary, struct fl_party *party)
{
    size_t index = summary->process_count - 1;
    struct fl_index_interval *last =
        party->interval_count ? &party->intervals[party->interval_count - 1] : NULL;

    if (last && last->last == index)
        return;
    party->count++;
    if (last && last->last + 1 == index) {
        last->last = index;
        return;
    }
    party->intervals = fl_grow(party->intervals, party->interval_count, sizeof *last);
    party->intervals[party->interval_count++] = (struct fl_index_interval){index, index};
}

struct fl_ranks fl_party_ranks(const struct fl_summary *summary, const struct fl_party *party)
{
    struct fl_ranks ranks = {0};

    for (size_t n = 0; n < party->interval_count; n++)
        for (size_t i = party->intervals[n].first; i <= party->intervals[n].last; i++)
            fl_ranks_add(&ranks, summary->processes[i].rank, summary->processes[i].pid);
    return ranks;
}

const struct fl_run_info *fl_party_run(const struct fl_summary *summary,
                                       const struct fl_party *party)
{
    const struct fl_run_info *latest = summary->runs.items;

    for (size_t n = 0; n < party->interval_count; n++)
        for (size_t i = party->intervals[n].first; i <= party->intervals[n].last; i++)
            if (fl_run_of(&summary->runs, i) > latest)
                latest = fl_run_of(&summary->runs, i);
    return latest;
}

/* Finds or makes the group, and counts the process at hand in it. */
static struct fl_group *group_for(struct fl_summary *summary, enum fl_topic topic, uint64_t key)
{
    struct fl_groups *groups = &summary->topics[topic];
    size_t found;
    const size_t *index = fl_table_find(&groups->index, key, &found);
    struct fl_group *group;

    if (found) {
        group = &groups->items[*index];
    } else {
        fl_table_add(&groups->index, key, groups->count);
        groups->items = fl_grow(groups->items, groups->count, sizeof *group);
        group = &groups->items[groups->count];
        *group = (struct fl_group){.order = groups->count++};
    }
    join(summary, &group->party);
    return group;
}

static struct fl_text open_example(const struct fl_summary *summary)
{
    struct fl_text text = {0};

    if (summary->json) {
        fl_json_open(&text, NULL, '{');
        fl_process_json(&text, summary->sites.source.record);
    }
    return text;
}

static char *close_example(const struct fl_summary *summary, struct fl_text *text)
{
    if (summary->json)
        fl_json_close(text, '}');
    return fl_need_text(text);
}

static void add_fault(struct fl_summary *summary, const struct fl_fault *fault)
{
    const struct fl_source *source = &summary->sites.source;
    struct fl_ending *ending = &summary->endings[summary->process_count - 1];
    struct fl_diagnosis diagnosis;
    const char *operator_name;
    struct fl_group *group;
    struct fl_text text;

    fl_diagnose(source, fault, NULL, &diagnosis);
    /* The list has the first fault last. */
    ending->cause = diagnosis.cause;
    operator_name = fl_called_by(source->record, &diagnosis).name;
    free(ending->operator_name);
    ending->operator_name = operator_name ? fl_need(strdup(operator_name)) : NULL;
    group = group_for(summary, FL_TOPIC_FAULTS, fl_fault_likeness(&summary->sites, &diagnosis));
    group->count++;
    if (group->example)
        return;
    text = open_example(summary);
    (summary->json ? fl_diagnosis_json : fl_diagnosis_text)(&text, source, &diagnosis);
    group->example = close_example(summary, &text);
}

static void add_finding(struct fl_summary *summary, const struct fl_finding *finding)
{
    uint64_t key = fl_mix_site(fl_mix(0, finding->type), &summary->sites, &finding->site);
    struct fl_group *group;
    struct fl_text text;

    if (finding->suppressed ||
        fl_suppressions_match(&summary->suppressions, &summary->sites.source, finding)) {
        summary->suppressed += finding->count;
        return;
    }
    key = fl_mix_site(key, &summary->sites, &finding->misuse.site);
    key = fl_mix_site(key, &summary->sites, &finding->misuse.block.born);
    if (finding->type == FL_FINDING_GUARD_OVERRUN)
        key = fl_mix_site(key, &summary->sites, &finding->earlier.born);
    group = group_for(summary, FL_TOPIC_FINDINGS, key);

    summary->has_certain_finding |= fl_finding_is_certain(finding);
    group->count += finding->count;
    if (group->example)
        return;
    text = open_example(summary);
    (summary->json ? fl_finding_json : fl_finding_text)(&text, &summary->sites.source, finding);
    group->example = close_example(summary, &text);
}

static void add_stall(struct fl_summary *summary)
{
    const struct fl_source *source = &summary->sites.source;
    struct fl_group *group;
    struct fl_stall stall;
    struct fl_text text;
    uint64_t key = 0;

    if (!fl_stall_find(source, &stall))
        return;
    for (size_t i = 0; i < stall.wait_count; i++)
        key += fl_mix_site(0, &summary->sites, &stall.waits[i]);
    if (stall.unfinished.count)
        key = fl_mix_site(key, &summary->sites, &stall.unfinished.items->work.site);
    group = group_for(summary, FL_TOPIC_STALLS, key);
    group->count++;
    if (group->example)
        return;
    text = open_example(summary);
    (summary->json ? fl_stall_json : fl_stall_text)(&text, source, &stall);
    group->example = close_example(summary, &text);
}

static void add_usage(struct fl_summary *summary, const struct fl_usage *usage)
{
    uint64_t key = (uint64_t)(uint16_t)usage->device << 16 | usage->platform << 8 | usage->kind;
    struct fl_group *group = group_for(summary, FL_TOPIC_MEMORY, key);

    group->platform = usage->platform;
    group->device = usage->device;
    group->kind = usage->kind;
    group->count += usage->total_count;
    group->bytes += usage->bytes;
    if (usage->peak_bytes > group->peak_bytes || group->party.count == 1) {
        group->peak_bytes = usage->peak_bytes;
        group->peak = summary->processes[summary->process_count - 1];
    }
}

static void origin_text(struct fl_text *text, const struct fl_source *source,
                        const struct fl_site *site)
{
    fl_text_add(text, "from %s", fl_record_name(source->record, site->call));
    fl_stack_chain(text, source, " at ", site->stack, FL_MAX_FRAMES);
}

static void origin_json(struct fl_text *text, const struct fl_source *source,
                        const struct fl_site *site)
{
    fl_json_string(text, "call", fl_record_string(source->record, site->call));
    fl_stack_json(text, "allocated_at", source, site->stack);
}

static struct fl_group *leak_for(struct fl_summary *summary, const struct fl_range *range)
{
    /* An imported handle is as little this process's memory as any other import. */
    uint8_t kind = range->flags & FL_RANGE_IMPORTED ? FAULTLINE_KIND_IPC : range->kind;
    uint64_t key = fl_mix_site(fl_mix(0, kind), &summary->sites, &range->born);
    struct fl_group *group = group_for(summary, FL_TOPIC_NEVER_FREED, key);
    struct fl_text text;

    if (group->example)
        return group;
    group->platform = range->platform;
    group->kind = kind;
    text = open_example(summary);
    (summary->json ? origin_json : origin_text)(&text, &summary->sites.source, &range->born);
    group->example = close_example(summary, &text);
    return group;
}

static bool same_origin(const struct fl_range *a, const struct fl_range *b)
{
    return a->born.stack == b->born.stack && a->born.call == b->born.call && a->kind == b->kind;
}

static void add_never_freed(struct fl_summary *summary, enum fl_fate fate)
{
    struct fl_cursor cursor = fl_record_list(summary->sites.source.record, FL_LIST_RANGES);
    struct fl_group *group = NULL;
    struct fl_range range, first; /* neighbours mostly come from one loop */

    while (fl_cursor_next_range(&cursor, &range)) {
        /* No call frees a graph's memory, so it is no leak; nor is what was being freed. */
        if (range.state != FL_STATE_LIVE || range.kind == FAULTLINE_KIND_GRAPH)
            continue;
        if (!group || !same_origin(&first, &range)) {
            first = range;
            group = leak_for(summary, &first);
        }
        group->count++;
        group->bytes += range.size;
        group->exited_bytes += fate == FL_FATE_EXITED ? range.size : 0;
        group->pooled_bytes += range.flags & FL_RANGE_POOLED ? range.size : 0;
    }
}

static char *describe_blocks(const struct fl_summary *summary, const struct fl_holding *holding)
{
    const struct fl_source *source = &summary->sites.source;
    const char *allocator = fl_record_name(source->record, holding->allocator);
    struct fl_text text = open_example(summary);

    if (summary->json) {
        fl_json_string(&text, "allocator", allocator);
        fl_stack_json(&text, "allocated_at", source, holding->stack);
        return close_example(summary, &text);
    }
    fl_text_add(&text, "from %s", fl_allocator_title(allocator));
    fl_stack_chain(&text, source, " at ", holding->stack, FL_MAX_FRAMES);
    return close_example(summary, &text);
}

static void add_live_blocks(struct fl_summary *summary, enum fl_fate fate)
{
    struct fl_cursor cursor = fl_record_list(summary->sites.source.record, FL_LIST_HOLDINGS);

    for (const struct fl_holding *holding; (holding = fl_cursor_next(&cursor));) {
        struct fl_site origin = {.call = holding->allocator, .stack = holding->stack};
        struct fl_share share = holding->now;
        struct fl_group *group;

        if (!holding->allocator || !share.count)
            continue;
        group = group_for(summary, FL_TOPIC_LIVE_BLOCKS, fl_mix_site(0, &summary->sites, &origin));
        group->count += share.count;
        group->bytes += share.bytes;
        group->exited_bytes += fate == FL_FATE_EXITED ? share.bytes : 0;
        if (!group->example)
            group->example = describe_blocks(summary, holding);
    }
}

static char *describe_moment(const struct fl_summary *summary, const struct fl_account *account,
                             enum fl_moment_type moment)
{
    const struct fl_source *source = &summary->sites.source;
    struct fl_holders holders = fl_holders_at(source->record, account, moment);
    struct fl_text text = open_example(summary);

    fl_holders_merge(&holders, source);
    if (moment == FL_MOMENT_PEAK)
        (summary->json ? fl_holders_json : fl_peak_text)(&text, source, &holders);
    else
        (summary->json ? fl_out_of_memory_json : fl_out_of_memory_text)(&text, source, &holders);
    free(holders.items);
    return close_example(summary, &text);
}

static void add_out_of_memory(struct fl_summary *summary, const struct fl_account *account)
{
    uint64_t key = fl_mix_site(0, &summary->sites, &account->refused);
    struct fl_group *group = group_for(summary, FL_TOPIC_OUT_OF_MEMORY, key);

    group->count++;
    if (!group->example)
        group->example = describe_moment(summary, account, FL_MOMENT_REFUSAL);
}

static void add_peak(struct fl_summary *summary, const struct fl_account *account)
{
    uint64_t key = (uint64_t)(uint16_t)account->device << 8 | account->platform;
    struct fl_group *group = group_for(summary, FL_TOPIC_PEAKS, key);

    if (group->example && fl_account_peak(account) <= group->peak_bytes)
        return;
    group->platform = account->platform;
    group->device = account->device;
    group->peak_bytes = fl_account_peak(account);
    group->peak = summary->processes[summary->process_count - 1];
    free(group->example);
    group->example = describe_moment(summary, account, FL_MOMENT_PEAK);
}

static void add_lists(struct fl_summary *summary, const struct fl_record *record, bool failed)
{
    struct fl_cursor cursor = fl_record_list(record, FL_LIST_FAULTS);

    for (const struct fl_fault *fault; (fault = fl_cursor_next(&cursor));)
        add_fault(summary, fault);
    cursor = fl_record_list(record, FL_LIST_FINDINGS);
    for (struct fl_finding finding; fl_cursor_next_finding(&cursor, &finding);)
        add_finding(summary, &finding);
    cursor = fl_record_list(record, FL_LIST_USAGE);
    for (const struct fl_usage *usage; (usage = fl_cursor_next(&cursor));)
        add_usage(summary, usage);
    cursor = fl_record_list(record, FL_LIST_ACCOUNTS);
    for (const struct fl_account *account; (account = fl_cursor_next(&cursor));) {
        if (fl_account_ran_out(account, record, failed))
            add_out_of_memory(summary, account);
        if (!account->addresses && fl_account_peak(account))
            add_peak(summary, account);
    }
}

static bool needs_residency(const struct fl_record *record)
{
    struct fl_cursor cursor = fl_record_list(record, FL_LIST_USAGE);

    for (const struct fl_usage *usage; (usage = fl_cursor_next(&cursor));)
        if (fl_platform(usage->platform)->has_residency)
            return true;
    return false;
}

static void add_counters(struct fl_summary *summary, const struct fl_record *record)
{
    const struct fl_header *header = record->header;

    if (fl_may_lack_faults(record))
        join(summary, &summary->incomplete);
    if (header->gaps & FL_GAP_MEMORY)
        join(summary, &summary->short_of_memory);
    if (header->dropped)
        join(summary, &summary->dropping);
    summary->dropped += header->dropped;

    if (header->residency_mode <= FL_RESIDENCY_ALL && needs_residency(record))
        join(summary, &summary->residency_modes[header->residency_mode]);
    summary->residency_calls += header->residency_calls;
    summary->residency_failures += header->residency_failures;
    summary->residency_time += header->residency_time;

    if (header->guard_on)
        join(summary, &summary->guarding);
    fl_coverage_add(&summary->coverage, record);
}

static void add_ending(struct fl_summary *summary, struct fl_ending ending)
{
    uint32_t place =
        ending.fate << 24 | (uint32_t)ending.signal << 16 | (uint32_t)(ending.status + 1);

    summary->endings = fl_grow(summary->endings, summary->process_count - 1, sizeof ending);
    summary->endings[summary->process_count - 1] = ending;
    join(summary, &summary->fates[ending.fate]);
    group_for(summary, FL_TOPIC_ENDINGS, fl_mix(1, place))->order = place;
}

void fl_summary_add(struct fl_summary *summary, const struct fl_record *record)
{
    const struct fl_header *header = record->header;
    struct fl_ending ending = fl_ending_of(record);
    enum fl_fate fate = ending.fate;

    summary->processes =
        fl_grow(summary->processes, summary->process_count, sizeof *summary->processes);
    summary->processes[summary->process_count++] = (struct fl_member){header->rank, header->pid};
    summary->host_count +=
        fl_table_mark(&summary->hosts, fl_mix_string(0, fl_record_name(record, header->host)));
    fl_run_list_add(&summary->runs, record);
    add_ending(summary, ending);
    fl_sites_enter(&summary->sites, record);
    add_lists(summary, record, fate == FL_FATE_KILLED || header->exit_status);
    /* A fault's own report has what was unfinished then. */
    if ((fate == FL_FATE_KILLED || fate == FL_FATE_RUNNING) &&
        !fl_record_head(record, FL_LIST_FAULTS))
        add_stall(summary);
    add_never_freed(summary, fate);
    add_live_blocks(summary, fate);
    add_counters(summary, record);
}

static int by_order(const void *left, const void *right)
{
    const struct fl_group *a = left, *b = right;

    return fl_compare(a->order, b->order);
}

static int by_spread(const void *left, const void *right)
{
    const struct fl_group *a = left, *b = right;

    return fl_compare(b->party.count, a->party.count) ?: fl_compare(a->order, b->order);
}

/* The host comes after the devices. A total comes after what it sums, and before the rest. */
static uint64_t row_of(const struct fl_group *group)
{
    unsigned part = fl_kind_is_own(group->kind) ? 0 : group->kind == FL_KIND_TOTAL ? 1 : 2;

    return (uint64_t)group->platform << 32 | (uint64_t)(uint16_t)group->device << 16 | part << 8 |
           group->kind;
}

static int by_row(const void *left, const void *right)
{
    return fl_compare(row_of(left), row_of(right));
}

/* Memory comes first, since a reservation may be terabytes and cost nothing. */
static int by_bytes(const void *left, const void *right)
{
    const struct fl_group *a = left, *b = right;

    if (fl_kind_is_own(a->kind) != fl_kind_is_own(b->kind))
        return fl_kind_is_own(a->kind) ? -1 : 1;
    return fl_compare(b->bytes, a->bytes) ?: fl_compare(a->order, b->order);
}

void fl_summary_sort(struct fl_summary *summary)
{
    static const comparison_fn_t orders[FL_TOPIC_COUNT] = {
        [FL_TOPIC_FAULTS] = by_spread,        [FL_TOPIC_FINDINGS] = by_spread,
        [FL_TOPIC_OUT_OF_MEMORY] = by_spread, [FL_TOPIC_STALLS] = by_spread,
        [FL_TOPIC_MEMORY] = by_row,           [FL_TOPIC_PEAKS] = by_row,
        [FL_TOPIC_NEVER_FREED] = by_bytes,    [FL_TOPIC_LIVE_BLOCKS] = by_bytes,
        [FL_TOPIC_ENDINGS] = by_order,
    };

    fl_run_list_group(&summary->runs);
    for (size_t topic = 0; topic < FL_TOPIC_COUNT; topic++) {
        struct fl_groups *groups = &summary->topics[topic];

        if (groups->count)
            qsort(groups->items, groups->count, sizeof *groups->items, orders[topic]);
    }
}

static void free_groups(struct fl_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        free(groups->items[i].party.intervals);
        free(groups->items[i].example);
    }
    free(groups->items);
    fl_table_free(&groups->index);
}

void fl_summary_free(struct fl_summary *summary)
{
    for (size_t i = 0; i < FL_COUNT(summary->topics); i++)
        free_groups(&summary->topics[i]);
    for (size_t i = 0; i < FL_COUNT(summary->fates); i++)
        free(summary->fates[i].intervals);
    for (size_t i = 0; i < FL_COUNT(summary->residency_modes); i++)
        free(summary->residency_modes[i].intervals);
    free(summary->short_of_memory.intervals);
    free(summary->incomplete.intervals);
    free(summary->dropping.intervals);
    free(summary->guarding.intervals);
    free(summary->processes);
    for (size_t i = 0; i < summary->process_count; i++)
        free(summary->endings[i].operator_name);
    free(summary->endings);
    fl_suppressions_free(&summary->suppressions);
    fl_run_list_free(&summary->runs);
    fl_run_list_free(&summary->candidates);
    fl_table_free(&summary->hosts);
    fl_sites_free(&summary->sites);
}
