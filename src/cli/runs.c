#include "cli/runs.h"

#include "base/json.h"
#include "cli/command.h"
#include "cli/process.h"
#include "record/outcome.h"
#include "record/program.h"

#include <stdlib.h>
#include <strings.h>

struct fl_run_member {
    struct fl_run_info alone; /* the run that it would be by itself */
    uint64_t process;         /* fl_process_key() */
    uint64_t id;              /* from `faultline run`, or 0 */
    uint64_t job;             /* equal for those that are one run if they lived together; or 0 */
    size_t run;
};

void fl_run_list_add(struct fl_run_list *runs, const struct fl_record *record)
{
    const struct fl_header *header = record->header;
    struct fl_provenance provenance = fl_record_provenance(record);
    uint64_t job = fl_mix_string(provenance.run_given, fl_record_string(record, header->job));

    runs->members = fl_grow(runs->members, runs->member_count, sizeof *runs->members);
    runs->members[runs->member_count++] = (struct fl_run_member){
        .alone = {.began = provenance.run,
                  .ended = fl_last_sign_of_life(record),
                  .program = fl_format("%s", fl_record_program(record).s),
                  .processes = strcmp(basename(record->path), FL_LATEST_CLEAN) != 0,
                  .has_problems = header->lists[FL_LIST_FAULTS] || fl_record_has_findings(record)},
        .process = fl_process_key(record),
        .id = provenance.run_given ? provenance.run : 0,
        .job = header->rank >= 0 || !provenance.run_given ? job | 1 : 0};
}

static int by_beginning(const void *left, const void *right, void *members)
{
    const struct fl_run_member *a = (struct fl_run_member *)members + *(const size_t *)left;
    const struct fl_run_member *b = (struct fl_run_member *)members + *(const size_t *)right;

    return fl_compare(a->alone.began, b->alone.began) ?: fl_compare(a->alone.ended, b->alone.ended);
}

static int by_end(const void *left, const void *right, void *runs)
{
    const struct fl_run_info *all = runs;

    return fl_compare(all[*(const size_t *)left].ended, all[*(const size_t *)right].ended);
}

/* The indexes of an array, in the order of its items. The caller frees them. */
static size_t *sorted(void *items, size_t count, int (*compare)(const void *, const void *, void *))
{
    size_t *order = fl_need(calloc(count + 1, sizeof *order));

    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare, items);
    return order;
}

/* `known` has the runs of each id and job so far. Returns runs->count for a new one. */
static size_t find_run(const struct fl_run_list *runs, const struct fl_table *known,
                       const struct fl_run_member *member)
{
    size_t count;
    const size_t *found = fl_table_find(known, member->id, &count);

    if (member->id && count)
        return found[0];
    found = fl_table_find(known, member->job, &count);
    if (member->job && count && runs->items[found[count - 1]].ended >= member->alone.began)
        return found[count - 1];
    return runs->count;
}

static void join_run(struct fl_run_list *runs, struct fl_table *known, struct fl_run_member *member)
{
    struct fl_run_info *run;

    member->run = find_run(runs, known, member);
    if (member->run == runs->count) {
        runs->items = fl_grow(runs->items, runs->count, sizeof *run);
        runs->items[runs->count++] =
            (struct fl_run_info){.began = member->alone.began, .program = member->alone.program};
    }
    run = &runs->items[member->run];
    run->ended = fl_max(run->ended, member->alone.ended);
    run->processes += member->alone.processes;
    run->has_problems |= member->alone.has_problems;
    fl_table_add(known, member->id, member->run);
    fl_table_add(known, member->job, member->run);
}

static void sort_runs(struct fl_run_list *runs)
{
    size_t *order = sorted(runs->items, runs->count, by_end);
    size_t *places = fl_need(calloc(runs->count + 1, sizeof *places));
    struct fl_run_info *items = fl_need(calloc(runs->count + 1, sizeof *items));

    for (size_t i = 0; i < runs->count; i++) {
        items[i] = runs->items[order[i]];
        places[order[i]] = i;
    }
    for (size_t i = 0; i < runs->member_count; i++)
        runs->members[i].run = places[runs->members[i].run];
    free(runs->items);
    runs->items = items;
    free(places);
    free(order);
}

void fl_run_list_group(struct fl_run_list *runs)
{
    size_t *order = sorted(runs->members, runs->member_count, by_beginning);
    struct fl_table known = {0};

    for (size_t i = 0; i < runs->member_count; i++)
        join_run(runs, &known, &runs->members[order[i]]);
    fl_table_free(&known);
    free(order);
    sort_runs(runs);
}

void fl_run_list_free(struct fl_run_list *runs)
{
    for (size_t i = 0; i < runs->member_count; i++)
        free(runs->members[i].alone.program);
    free(runs->members);
    free(runs->items);
}

const struct fl_run_info *fl_run_of(const struct fl_run_list *runs, size_t n)
{
    return &runs->items[runs->members[n].run];
}

enum fl_run_choice fl_run_choice(const char *value)
{
    if (strcasecmp(value, "latest") != 0 && strcasecmp(value, "all") != 0)
        fl_usage_error("bad value '%.64s' for --runs: it takes latest or all", value);
    return strcasecmp(value, "all") == 0 ? FL_RUNS_ALL : FL_RUNS_LATEST;
}

static uint32_t needs_lists(const struct fl_record *start FL_UNUSED, void *runs FL_UNUSED)
{
    return 1 << FL_LIST_FAULTS;
}

static void visit(const struct fl_record *record, void *runs)
{
    fl_run_list_add(runs, record);
}

void fl_run_list_choose(struct fl_run_list *runs, struct fl_records *records,
                        enum fl_run_choice choice)
{
    if (choice == FL_RUNS_ALL || (choice == FL_RUNS_USUAL && !fl_records_are_private(records)))
        return;
    records->with_latest_clean = true;
    fl_records_skim(records, needs_lists, visit, runs);
    records->with_latest_clean = false;
    fl_run_list_group(runs);
    for (size_t i = 0; i < runs->member_count; i++)
        if (runs->members[i].run + 1 < runs->count)
            fl_table_mark(&records->left_out, runs->members[i].process);
}

static struct fl_words date_of(const struct fl_run_info *run, const char *format, bool local)
{
    time_t seconds = (time_t)(run->began / 1000000000);
    struct fl_words date;

    strftime(date.s, sizeof date.s, format, local ? localtime(&seconds) : gmtime(&seconds));
    return date;
}

struct fl_words fl_run_date(const struct fl_run_info *run)
{
    return date_of(run, "%F %T %Z", true);
}

void fl_run_json(struct fl_text *text, const struct fl_run_info *run)
{
    fl_json_string(text, "started", date_of(run, "%FT%TZ", false).s);
    fl_json_string(text, "command", run->program);
}
