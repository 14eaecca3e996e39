#include "announce/scene.h"

#include "diagnose/unfinished.h"
#include "process/memo.h"
#include "process/process.h"
#include "record/items.h"
#include "track/graph.h"
#include "track/indices.h"
#include "track/live.h"
#include "track/marks.h"
#include "track/order.h"
#include "track/past_owners.h"
#include "writer/history.h"
#include "writer/writer.h"

#include <stdlib.h>

#define NULL_LIMIT (64 * FL_KIB)

struct scene {
    struct fl_record record;
    const struct fl_fault *fault;
    const struct fl_faulted_launch *faulted;
    bool found_faulted;
    uint64_t lowest, highest; /* of all tracked addresses */
    uint32_t doubts;

    struct fl_stored_suspect *suspects;
    struct fl_binding *words; /* those of each suspect in turn */
    size_t suspect_count, word_count;

    struct fl_stored_work launch; /* the one at hand */
    bool waited_for;              /* it has finished: see add_finished() */
    bool is_last;                 /* and no other kernel is known to have run after it */
    struct fl_owner hole; /* the addresses around the fault that have had no memory since `ended` */
};

/* The replays that the scene has. A loop may have queued thousands of one graph. */
static struct fl_memo replays FL_PER_PROCESS;

static void find_bounds(struct scene *scene, enum fl_list list)
{
    struct fl_cursor cursor = fl_record_list(&scene->record, list);

    for (struct fl_range range; fl_cursor_next_range(&cursor, &range);) {
        if (range.kind != FL_KIND_PHYSICAL) {
            scene->lowest = fl_min(scene->lowest, range.base);
            scene->highest = fl_max(scene->highest, fl_range_last(&range));
        }
    }
}

/* Every small number is near a null pointer. Those are the program's data, so only 0 is kept. */
static bool points_at_fault(const struct fl_fault *fault, const struct fl_argument *word)
{
    uint64_t page_end = fault->address | (FL_FAULT_PAGE_SIZE - 1);

    if (!fl_fault_has_address(fault))
        return false;
    if (word->value < NULL_LIMIT)
        return !word->value && fault->address < NULL_LIMIT &&
               !(word->flags & FL_ARGUMENT_IN_STRUCT);
    return word->value <= page_end &&
           page_end - word->value < fl_max(word->reach, FL_MIB) + FL_FAULT_PAGE_SIZE;
}

static bool points_into_hole(const struct scene *scene, struct fl_binder binder)
{
    const struct fl_owner *hole = &scene->hole;

    for (const struct fl_binding *word;
         binder.time > hole->ended && (word = fl_bind_next(&binder));)
        if (fl_binding_is_certain(word) && word->argument.value - hole->base < hole->size)
            return true;
    return false;
}

static void describe_parameters(struct fl_stored_suspect *suspect,
                                const struct fl_saved_arguments *arguments)
{
    const struct fl_signature *signature = arguments ? arguments->signature : NULL;
    static const uint64_t null;

    if (!signature || signature->count > UINT8_MAX)
        return;
    suspect->parameter_count = (uint8_t)signature->count;
    suspect->work.contents = (uint32_t)arguments->shared;
    for (; suspect->null_tail < fl_min(signature->count, 2); suspect->null_tail++) {
        struct fl_parameter last = signature->parameters[signature->count - 1 - suspect->null_tail];

        if (last.size != sizeof null || last.offset + last.size > arguments->size ||
            memcmp((const char *)arguments->words + last.offset, &null, sizeof null) != 0)
            break;
    }
}

/* Whatever is unknown on either side fits. The padding between parameters is not compared. */
static bool fits(const struct fl_faulted_launch *faulted, const struct fl_stored_work *work,
                 const struct fl_saved_arguments *arguments)
{
    const struct fl_signature *signature = arguments ? arguments->signature : NULL;

    for (size_t i = 0; i < 3; i++)
        if (work->grid[i] &&
            (work->grid[i] != faulted->grid[i] || work->group[i] != faulted->group[i]))
            return false;
    for (size_t i = 0; signature && i < signature->count; i++) {
        struct fl_parameter one = signature->parameters[i];

        if (one.offset + one.size <= fl_min(arguments->size, faulted->size) &&
            memcmp((const char *)arguments->words + one.offset, faulted->parameters + one.offset,
                   one.size) != 0)
            return false;
    }
    return true;
}

static bool is_ruled_out(struct scene *scene, const struct fl_stored_work *work,
                         const struct fl_saved_arguments *arguments)
{
    if (!scene->faulted || work->type != FL_WORK_KERNEL || !work->name ||
        strcmp(fl_at(work->name), scene->faulted->kernel) != 0)
        return false;
    if (!fits(scene->faulted, work, arguments))
        return true;
    scene->found_faulted = true;
    return false;
}

static bool add_word(struct scene *scene, const struct fl_binding *word)
{
    struct fl_binding *words = fl_try_grow(scene->words, scene->word_count, sizeof *words);

    if (!words) {
        fl_writer_gap();
        return false;
    }
    words[scene->word_count++] = *word;
    scene->words = words;
    return true;
}

static void add_suspect(struct scene *scene, struct fl_stored_suspect suspect,
                        const struct fl_saved_arguments *arguments)
{
    struct fl_binder binder = {arguments, .time = suspect.captured.time ?: suspect.work.time};
    struct fl_stored_suspect *suspects;

    if ((scene->waited_for && !scene->is_last && !points_into_hole(scene, binder)) ||
        is_ruled_out(scene, &suspect.work, arguments))
        return;
    scene->is_last = false;
    if (!(suspects = fl_try_grow(scene->suspects, scene->suspect_count, sizeof suspect))) {
        fl_writer_gap();
        scene->doubts |= FL_DOUBT_DROPPED;
        return;
    }
    scene->suspects = suspects;
    describe_parameters(&suspect, arguments);
    suspect.arguments_known = arguments != NULL;
    suspect.waited_for = scene->waited_for;
    suspect.first_argument = (uint32_t)scene->word_count;
    for (const struct fl_binding *word; (word = fl_bind_next(&binder));) {
        uint64_t value = word->argument.value;

        if ((value < scene->lowest || value > scene->highest) &&
            !points_at_fault(scene->fault, &word->argument))
            continue;
        if (!add_word(scene, word))
            suspect.arguments_known = false;
    }
    suspect.argument_count = (uint32_t)scene->word_count - suspect.first_argument;
    scene->suspects[scene->suspect_count++] = suspect;
}

static void add_node(const struct fl_node *node, void *data)
{
    struct scene *scene = data;
    struct fl_stored_suspect suspect = {.work = scene->launch, .captured = node->site};

    if (scene->waited_for && node->work.type != FL_WORK_KERNEL)
        return;
    suspect.work.type = node->work.type;
    suspect.work.name = node->work.name;
    memcpy(suspect.work.grid, node->work.grid, sizeof suspect.work.grid);
    memcpy(suspect.work.group, node->work.group, sizeof suspect.work.group);
    add_suspect(scene, suspect, node->arguments);
}

static void add_replay(struct scene *scene)
{
    const struct fl_stored_work *launch = &scene->launch;
    uint64_t key = fl_mix(fl_mix(fl_mix(0, launch->contents), launch->stack), launch->flags);

    if (launch->contents && fl_memo_get(&replays, key))
        return;
    fl_memo_set(&replays, key, 1);
    if (!fl_graph_each_node(launch->contents, FL_NODES_THAT_MAY_RUN, add_node, scene)) {
        scene->doubts |= scene->waited_for ? 0 : FL_DOUBT_GRAPH;
        add_suspect(scene, (struct fl_stored_suspect){.work = *launch}, NULL);
    }
}

/* A kernel can end before its last store has faulted, and its queue then goes on for a while. */
static bool may_be_late(const struct fl_fault *fault)
{
    return fault->type != FL_FAULT_OTHER && fault->touch != FL_TOUCH_READ;
}

static bool add_launch(const struct fl_work *work, void *data)
{
    struct scene *scene = data;

    if (!fl_record_stored_work(&scene->record, work->number, &scene->launch)) {
        scene->doubts |= FL_DOUBT_DROPPED;
        return true;
    }
    if (!may_be_late(scene->fault) &&
        fl_indices_copied_after(scene->launch.queue, work->number + 1 + work->overlap))
        scene->launch.flags |= FL_WORK_PASSED;
    if (fl_work_has_nodes(work->type)) {
        add_replay(scene);
    } else {
        struct fl_saved_arguments *arguments = fl_arguments_recall(scene->launch.contents);

        add_suspect(scene, (struct fl_stored_suspect){.work = scene->launch}, arguments);
        free(arguments);
    }
    return true;
}

static void consider_finished(const struct fl_work *work, bool is_last, void *data)
{
    struct scene *scene = data;

    scene->is_last = is_last;
    if (is_last || (scene->hole.size && work->site.time > scene->hole.ended))
        add_launch(work, scene);
}

static struct fl_owner find_hole(uint64_t address)
{
    const struct fl_slot *live = fl_live_find(address);
    const struct fl_slot *past = fl_history_over(FL_LIST_HISTORY, address, address);

    if (address < NULL_LIMIT || (live && live->kind != FAULTLINE_KIND_RESERVATION))
        return (struct fl_owner){0};
    if (past)
        return (struct fl_owner){.base = past->base, past->size, .ended = past->changed.time};
    return (struct fl_owner){.base = fl_round_down(address, FL_FAULT_PAGE_SIZE),
                             FL_FAULT_PAGE_SIZE};
}

/* In exact mode, waits can succeed although the store with which a kernel ended has faulted. That
 * is the last kernel that finished, unless the fault is slow to stop the GPU. So any that was given
 * a dead pointer to the fault counts too.
 */
static void add_finished(struct scene *scene, const struct fl_cutoff *cutoff)
{
    if (!(FL_LOAD(scene->record.header->modes) & FL_MODE_EXACT) ||
        scene->fault->touch == FL_TOUCH_READ || scene->fault->type != FL_FAULT_PAGE)
        return;
    scene->waited_for = true;
    scene->hole = find_hole(scene->fault->address);
    fl_finished_each(&scene->record, cutoff, consider_finished, scene);
}

/* Writes only the words that point into tracked memory or at the fault. */
static fl_ref write_arguments(struct scene *scene)
{
    struct fl_argument *kept = scene->word_count ? malloc(scene->word_count * sizeof *kept) : NULL;
    bool known =
        !scene->word_count || (kept && fl_bind_from_history(scene->words, scene->word_count));
    uint32_t count = 0;
    fl_ref chunk;

    for (size_t i = 0; i < scene->suspect_count; i++) {
        struct fl_stored_suspect *suspect = &scene->suspects[i];
        uint32_t first = count;

        for (uint32_t at = 0; kept && known && at < suspect->argument_count; at++) {
            const struct fl_argument *word = &scene->words[suspect->first_argument + at].argument;

            if (word->serial || points_at_fault(scene->fault, word))
                kept[count++] = *word;
        }
        suspect->first_argument = first;
        suspect->argument_count = count - first;
        suspect->arguments_known &= known;
    }
    if (!known)
        fl_writer_gap();
    chunk = count ? fl_writer_chunk(kept, count * sizeof *kept) : 0;
    free(kept);
    return chunk;
}

/* Consecutive launches mostly have the same marks, and then share one chunk. */
static void write_marks(struct fl_stored_suspect *suspects, size_t count)
{
    for (size_t i = 0; i < count; i++)
        suspects[i].marks = i && suspects[i].work.labels == suspects[i - 1].work.labels
                                ? suspects[i - 1].marks
                                : fl_marks_write(suspects[i].work.labels);
}

static void gather(struct scene *scene, const struct fl_faulted_launch *faulted)
{
    const struct fl_fault *fault = scene->fault;
    struct fl_cutoff cutoff = {fault->noticed.time, fault->platform, .device = fault->device};
    uint32_t doubts;

    scene->faulted = faulted;
    scene->suspect_count = scene->word_count = 0;
    scene->waited_for = false;
    doubts = fl_unfinished_each(&scene->record, &cutoff, add_launch, scene);
    add_finished(scene, &cutoff);
    scene->doubts |= doubts;
    fl_memo_clear(&replays);
}

struct fl_scene *fl_scene_record(const struct fl_fault *fault,
                                 const struct fl_faulted_launch *faulted)
{
    struct scene scene = {fl_writer_view(), fault, .lowest = UINT64_MAX};
    struct fl_scene stored = {.fault_time = fault->noticed.time}, *added = NULL;

    find_bounds(&scene, FL_LIST_RANGES);
    find_bounds(&scene, FL_LIST_HISTORY);
    if (faulted)
        gather(&scene, faulted);
    /* The device can change a graph's parameters unseen, and then no launch fits. */
    if (!scene.found_faulted)
        gather(&scene, NULL);
    stored.doubts = scene.doubts;
    stored.arguments = write_arguments(&scene);
    write_marks(scene.suspects, scene.suspect_count);
    if (scene.suspect_count)
        stored.suspects =
            fl_writer_chunk(scene.suspects, scene.suspect_count * sizeof *scene.suspects);
    if (stored.suspects || !scene.suspect_count)
        added = fl_writer_add(FL_LIST_SCENES, &stored, sizeof stored);
    free(scene.suspects);
    free(scene.words);
    fl_order_note_fault(fault->platform);
    return added;
}
