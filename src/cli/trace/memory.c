#include "base/json.h"
#include "cli/command.h"
#include "cli/table.h"
#include "cli/trace/event.h"
#include "record/items.h"
#include "record/names.h"
#include "render/stack.h"

#include <stdlib.h>

/* A change in the memory that one device has in use. */
struct step {
    uint64_t time;
    uint64_t change; /* modulo 2^64 */
    int16_t device;
    uint8_t platform;
    bool in_blocks; /* else in ranges */
};

struct steps {
    struct step *items;
    size_t count;
};

static void add_site(struct fl_timeline *timeline, const char *call_key, const char *place_key,
                     const struct fl_site *site)
{
    struct fl_place place;

    fl_json_string(&timeline->event, call_key, fl_record_name(timeline->source.record, site->call));
    if (!fl_stack_call_site(&timeline->source, site->stack, &place))
        return;
    fl_text_clear(&timeline->label);
    fl_place_text(&timeline->label, &place);
    fl_json_string(&timeline->event, place_key, timeline->label.data);
}

/* Viewers give each name a track and a colour, and pair a beginning with its end by category, name
 * and id. So both edges of a life get the name from here.
 */
static const char *name_life(struct fl_timeline *timeline, const char *tag, const char *what,
                             const struct fl_site *born, uint64_t size)
{
    struct fl_text *name = &timeline->label;
    struct fl_place place;

    fl_text_clear(name);
    if (tag)
        fl_text_add(name, "%s", tag);
    else if (fl_stack_call_site(&timeline->source, born->stack, &place))
        fl_place_text(name, &place);
    else
        fl_text_add(name, "%s", fl_record_name(timeline->source.record, born->call));
    fl_text_add(name, ", %s %s", fl_bytes(size).s, what);
    return fl_need_text(name);
}

static struct fl_text *open_life(struct fl_timeline *timeline, const char *phase,
                                 const char *category, const char *name, uint64_t serial,
                                 uint64_t time)
{
    struct fl_text *event = fl_event_start(timeline, phase, name, FL_ROW_PROBLEMS, time);

    fl_json_string(event, "cat", category);
    fl_json_open(event, "id2", '{');
    fl_json_hex(event, "local", serial);
    fl_json_close(event, '}');
    fl_json_open(event, "args", '{');
    return event;
}

static struct fl_text *open_edge(struct fl_timeline *timeline, const char *phase,
                                 const struct fl_range *range, uint64_t time)
{
    const char *tag = fl_record_string(timeline->source.record, range->tag);
    const char *what = range->flags & FL_RANGE_POOLED ? "for a pool" : fl_kind_name(range->kind);

    return open_life(timeline, phase, "range",
                     name_life(timeline, tag, what, &range->born, range->size), range->serial,
                     time);
}

static void add_step(struct steps *steps, const struct fl_range *range, uint64_t time,
                     uint64_t change)
{
    if (!fl_range_is_own(range))
        return;
    steps->items = fl_grow(steps->items, steps->count, sizeof *steps->items);
    steps->items[steps->count++] =
        (struct step){time, change, range->device, range->platform, false};
}

static void add_birth(struct fl_timeline *timeline, struct steps *steps,
                      const struct fl_range *range)
{
    struct fl_text *event = open_edge(timeline, "b", range, range->born.time);

    fl_json_hex(event, "base", range->base);
    fl_json_uint(event, "size", range->size);
    fl_json_string(event, "device", fl_device_name(range->platform, range->device).s);
    fl_json_string(event, "kind", fl_kind_name(range->kind));
    if (range->tag)
        fl_json_string(event, "tag", fl_record_string(timeline->source.record, range->tag));
    add_site(timeline, "allocated_by", "allocated_at", &range->born);
    fl_event_close(timeline);
    add_step(steps, range, range->born.time, range->size);
}

static void add_ended(struct fl_timeline *timeline, struct steps *steps,
                      const struct fl_range *range)
{
    uint64_t end = fl_max(range->ended.time, range->born.time);

    add_birth(timeline, steps, range);
    open_edge(timeline, "e", range, end);
    add_site(timeline, "freed_by", "freed_at", &range->ended);
    fl_event_close(timeline);
    add_step(steps, range, end, -range->size);
}

static void add_failures(struct fl_timeline *timeline)
{
    struct fl_cursor cursor = fl_record_failures(timeline->source.record);

    for (struct fl_failure failure; fl_cursor_next_failure(&cursor, &failure);) {
        const char *name = fl_event_label(
            timeline, "%s failed", fl_record_name(timeline->source.record, failure.site.call));
        struct fl_text *event =
            fl_event_mark(timeline, "failed", name, FL_ROW_PROBLEMS, failure.site.time);

        fl_json_hex(event, "base", failure.address);
        fl_json_uint(event, "size", failure.size);
        fl_json_string(event, "result", fl_result_name(failure.platform, failure.result).s);
        add_site(timeline, "call", "called_at", &failure.site);
        fl_event_close(timeline);
    }
}

/* A range may be in both lists, if the process died or is still running. It then has ended. */
static void add_ranges(struct fl_timeline *timeline, struct steps *steps)
{
    struct fl_cursor cursor = fl_record_list(timeline->source.record, FL_LIST_RANGES);
    struct fl_range range, *live = NULL;
    struct fl_table serials = {0};
    size_t live_count = 0, found;

    while (fl_cursor_next_range(&cursor, &range)) {
        if (range.state == FL_STATE_MAPPING)
            continue;
        timeline->latest =
            fl_max(timeline->latest,
                   fl_max(range.born.time, fl_max(range.changed.time, range.ended.time)));
        fl_table_add(&serials, range.serial, live_count);
        live = fl_grow(live, live_count, sizeof range);
        live[live_count++] = range;
    }
    cursor = fl_record_list(timeline->source.record, FL_LIST_HISTORY);
    while (fl_cursor_next_range(&cursor, &range)) {
        const size_t *index = fl_table_find(&serials, range.serial, &found);

        if (found && live)
            live[*index].serial = 0;
        add_ended(timeline, steps, &range);
    }
    for (size_t i = 0; i < live_count; i++) {
        if (!live[i].serial)
            continue;
        add_birth(timeline, steps, &live[i]);
        fl_json_null(open_edge(timeline, "e", &live[i], timeline->latest), "freed_by");
        fl_event_close(timeline);
    }
    fl_table_free(&serials);
    free(live);
}

static struct fl_text *open_block_edge(struct fl_timeline *timeline, const char *phase,
                                       const struct fl_block *block, uint64_t time)
{
    return open_life(timeline, phase, "block",
                     name_life(timeline, NULL, "block", &block->born, block->size), block->serial,
                     time);
}

static void add_block_step(struct steps *steps, const struct fl_block *block, uint64_t time,
                           uint64_t change)
{
    if (block->flags & FL_BLOCK_POOLED)
        return;
    steps->items = fl_grow(steps->items, steps->count, sizeof *steps->items);
    steps->items[steps->count++] =
        (struct step){time, change, block->device, block->platform, true};
}

static void add_block(struct fl_timeline *timeline, struct steps *steps,
                      const struct fl_block *block)
{
    struct fl_text *event = open_block_edge(timeline, "b", block, block->born.time);
    uint64_t end = fl_max(block->ended.time ?: timeline->latest, block->born.time);

    fl_json_hex(event, "base", block->base);
    fl_json_uint(event, "size", block->size);
    fl_json_string(event, "device", fl_device_name(block->platform, block->device).s);
    fl_json_string(event, "allocator", fl_record_name(timeline->source.record, block->allocator));
    add_site(timeline, "allocated_by", "allocated_at", &block->born);
    fl_event_close(timeline);
    add_block_step(steps, block, block->born.time, block->size);

    event = open_block_edge(timeline, "e", block, end);
    if (block->ended.time && !(block->flags & FL_BLOCK_UNSEEN))
        add_site(timeline, "freed_by", "freed_at", &block->ended);
    else
        fl_json_null(event, "freed_by");
    fl_event_close(timeline);
    if (block->ended.time)
        add_block_step(steps, block, end, -block->size);
}

static uint64_t blocks_ever(const struct fl_record *record)
{
    struct fl_cursor cursor = fl_record_list(record, FL_LIST_ACCOUNTS);
    uint64_t count = 0;

    for (const struct fl_account *account; (account = fl_cursor_next(&cursor));)
        count += account->block_count;
    return count;
}

/* Whatever is live lasts until the latest time, so that has to be known before any is added. */
static void find_latest_block(struct fl_timeline *timeline, enum fl_list list)
{
    struct fl_cursor cursor = fl_record_list(timeline->source.record, list);

    for (struct fl_block block; fl_cursor_copy_next(&cursor, &block);)
        timeline->latest = fl_max(timeline->latest, fl_max(block.born.time, block.ended.time));
}

/* Returns the time from which the record has every block. One may be in both lists, as a range may.
 */
static uint64_t add_blocks(struct fl_timeline *timeline, struct steps *steps)
{
    static const enum fl_list lists[] = {FL_LIST_PAST_BLOCKS, FL_LIST_BLOCKS};
    uint64_t count = 0, first_end = timeline->latest;
    struct fl_table serials = {0};

    for (size_t i = 0; i < FL_COUNT(lists); i++) {
        struct fl_cursor cursor = fl_record_list(timeline->source.record, lists[i]);

        for (struct fl_block block; fl_cursor_copy_next(&cursor, &block);) {
            if (!fl_table_mark(&serials, block.serial))
                continue;
            count++;
            first_end = fl_min(first_end, block.ended.time ?: UINT64_MAX);
            add_block(timeline, steps, &block);
        }
    }
    fl_table_free(&serials);
    if (count >= blocks_ever(timeline->source.record))
        return 0;
    fl_event_mark(timeline, "note", "blocks that ended before this may be missing", FL_ROW_PROBLEMS,
                  first_end);
    fl_event_close(timeline);
    return first_end;
}

static int compare_devices(const struct step *a, const struct step *b)
{
    return a->platform != b->platform ? a->platform - b->platform : a->device - b->device;
}

static int compare_steps(const void *left, const void *right)
{
    const struct step *a = left, *b = right;

    return compare_devices(a, b) ?: fl_compare(a->time, b->time);
}

static void add_count(struct fl_timeline *timeline, const struct step *step, uint64_t time,
                      uint64_t bytes)
{
    const char *name =
        fl_event_label(timeline, "%s%s in %s", fl_device_name(step->platform, step->device).s,
                       step->device < 0 ? " host memory" : "", step->in_blocks ? "blocks" : "use");

    fl_json_uint(fl_event_open(timeline, "C", name, FL_ROW_PROBLEMS, time), "bytes", bytes);
    fl_event_close(timeline);
}

/* Whatever was live after the latest dropped event is still in the record. So the sums are exact
 * from then on, and a counter starts there.
 */
static void add_counters(struct fl_timeline *timeline, struct steps *steps, uint64_t start)
{
    const struct step *step = steps->items, *end;

    if (!step)
        return;
    end = step + steps->count;
    qsort(steps->items, steps->count, sizeof *step, compare_steps);
    while (step < end) {
        const struct step *first = step;
        uint64_t time = start, bytes = 0;

        for (; step < end && compare_devices(first, step) == 0; step++) {
            if (step->time > time) {
                add_count(timeline, first, time, bytes);
                time = step->time;
            }
            bytes += step->change;
        }
        add_count(timeline, first, time, bytes);
        if (timeline->latest > time)
            add_count(timeline, first, timeline->latest, bytes);
    }
}

void fl_event_memory(struct fl_timeline *timeline)
{
    const struct fl_header *header = timeline->source.record->header;
    struct steps ranges = {0}, blocks = {0};

    find_latest_block(timeline, FL_LIST_BLOCKS);
    find_latest_block(timeline, FL_LIST_PAST_BLOCKS);
    add_ranges(timeline, &ranges);
    add_failures(timeline);
    add_counters(timeline, &blocks, add_blocks(timeline, &blocks));
    add_counters(timeline, &ranges, header->dropped ? header->dropped_until : 0);
    free(ranges.items);
    free(blocks.items);
}
