#include "track/conflicts.h"

#include "base/runtime.h"
#include "process/memo.h"
#include "record/reader.h"
#include "track/findings.h"
#include "track/lock.h"
#include "track/order.h"
#include "track/samples.h"
#include "writer/writer.h"

#include <utlist.h>

#define MAX_UNDECIDED 1024

struct fl_conflict {
    struct fl_conflict *prev, *next;
    struct fl_use earlier, later;
    uint64_t entries; /* in the work ring before the later one */
    struct fl_slot range;
    struct fl_block block;
};

static struct {
    struct fl_conflict *undecided;
    size_t count;
    struct fl_memo creations; /* by queue: the stack of the call that made it */
    struct fl_memo captures;  /* by program_line(): 1 if that call has begun one */
    struct fl_memo findings;  /* by the stack of either launch */
    struct fl_memo reported; /* by a pair of queues: `entries` of its latest race, cut to 32 bits */
} conflicts FL_PER_PROCESS;

/* A kernel's extent is unknown, so it counts only at the very address that it was given. */
static bool overlap(const struct fl_use *a, const struct fl_use *b)
{
    return a->address == b->address || a->address - b->address < b->size ||
           b->address - a->address < a->size;
}

static bool is_kernel(const struct fl_use *use)
{
    return use->touch == FL_TOUCH_UNKNOWN;
}

/* Whether a use touches the bytes that it shares with another, as far as can be told. A kernel may
 * be given a whole array and an offset while a copy fills another part, and a doubtful word counts
 * only if the kernel is seen to write through it.
 */
static bool touches(const struct fl_use *use, enum fl_effect effect, const struct fl_use *other)
{
    if (!is_kernel(use) || (other->covers_whole && !use->doubtful))
        return true;
    if (use->at_start && !is_kernel(other) && !other->covers_whole)
        return effect == FL_EFFECT_WRITES;
    return effect >= FL_EFFECT_WRITES || (effect == FL_EFFECT_READS && !use->doubtful);
}

static bool overwrites(const struct fl_use *use, const struct fl_use *other)
{
    return use->touch == FL_TOUCH_WRITE && use->covers_whole && !other->doubtful;
}

/* Kernels with far different numbers of threads may share an array on purpose. For a stencil, a
 * small one writes the edges while another writes the rest.
 */
static bool may_write_different_parts(const struct fl_use *a, const struct fl_use *b)
{
    return a->certain && b->certain && !b->block && abs(a->threads - b->threads) >= 3;
}

static enum fl_answer is_race(const struct fl_use *a, const struct fl_use *b)
{
    enum fl_effect first = fl_effect_of(a), second = fl_effect_of(b);
    bool race = first >= FL_EFFECT_WRITES || second >= FL_EFFECT_WRITES;

    /* A write of one word may be a signal to a kernel that is running. */
    if (is_kernel(a) && b->touch == FL_TOUCH_WRITE && b->size && b->size <= sizeof(uint64_t))
        return FL_NO;
    if ((first == FL_EFFECT_PENDING || second == FL_EFFECT_PENDING) && !overwrites(a, b) &&
        !overwrites(b, a))
        return FL_UNSURE;
    if (is_kernel(a) && is_kernel(b)) {
        /* One kernel that writes on two queues takes an offset, or uses atomics. */
        bool same_kernel = a->name && a->name == b->name && !a->in_place && !b->in_place;

        if (fl_samples_share_a_write(a, b))
            race = a->name != b->name && !may_write_different_parts(a, b);
        else if (first >= FL_EFFECT_WRITES && second >= FL_EFFECT_WRITES)
            race = first == second && !same_kernel;
        else if (same_kernel && a->argument == b->argument && a->certain)
            race = false;
    }
    return race && touches(a, first, b) && touches(b, second, a) ? FL_YES : FL_NO;
}

static void add(const struct fl_use *earlier, const struct fl_access *access, uint64_t entry,
                struct fl_conflict **list)
{
    struct fl_conflict *conflict = malloc(sizeof *conflict);

    if (!conflict) {
        fl_writer_gap();
        return;
    }
    *conflict = (struct fl_conflict){
        .earlier = *earlier, .later = access->use, .entries = entry, .range = *access->range};
    if (access->block)
        conflict->block = *access->block;
    DL_APPEND(*list, conflict);
}

/* The parts of regular command lists keep an order among themselves that their queue hides. */
static bool is_ordered(const struct fl_use *earlier, const struct fl_use *later)
{
    bool lists = fl_work_has_nodes(earlier->type) || fl_work_has_nodes(later->type);

    return (lists && earlier->queue == later->queue) ||
           fl_order_may_be_before(earlier->point, later->queue, lists ? 0 : later->type);
}

void fl_conflicts_note_queue(struct fl_op *op, fl_ref queue)
{
    if (fl_options()->races)
        fl_memo_set(&conflicts.creations, queue, fl_op_site(op)->stack);
}

/* A hash of where the program was: its Python frames, and the innermost native one of its own. */
static uint64_t program_line(fl_ref stack)
{
    struct fl_record record = fl_writer_view();
    size_t depth;
    const struct fl_frame *frames = fl_record_chunk(&record, stack, sizeof *frames, &depth);
    uint64_t python = 0, native = 0;

    for (const struct fl_frame *frame = frames; depth--; frame++) {
        if (frame->type == FL_FRAME_PYTHON)
            python = fl_mix(python, fl_hash_bytes(frame, sizeof *frame));
        else if (!native && frame->where &&
                 !fl_is_runtime_module(fl_record_name(
                     &record, ((const struct fl_module *)fl_at(frame->where))->path)))
            native = fl_hash_bytes(frame, sizeof *frame);
    }
    return python ^ native;
}

void fl_conflicts_note_capture(struct fl_op *op)
{
    if (fl_options()->races)
        fl_memo_set(&conflicts.captures, program_line(fl_op_site(op)->stack), 1);
}

/* In one call, a library may make a stream and clear its own memory on it, as for a new handle. Or
 * it may seed its own state and begin a capture. Its caller does not know of that work.
 */
static bool is_library_setup(const struct fl_use *use)
{
    uint64_t line = program_line(use->site.stack);

    return line && (fl_memo_get(&conflicts.captures, line) ||
                    (use->type == FL_WORK_FILL &&
                     line == program_line(fl_memo_get(&conflicts.creations, use->queue))));
}

void fl_conflicts_find(const struct fl_access *access, uint64_t entry, struct fl_conflict **list)
{
    const struct fl_use *uses = fl_uses_at(access->key), *later = &access->use;
    bool in_order = fl_queue_is_in_order(later->queue);

    for (const struct fl_use *use = uses; uses && use < uses + FL_MAX_USES && use->queue; use++) {
        if ((in_order && use->queue == later->queue) || use->site.time < access->range->born.time ||
            is_ordered(use, later))
            continue;
        fl_samples_overlap(use, later);
        if (overlap(use, later) && is_race(use, later) != FL_NO && !is_library_setup(use))
            add(use, access, entry, list);
    }
}

void fl_conflicts_keep(struct fl_conflict *list, bool launched)
{
    for (struct fl_conflict *next; list; list = next) {
        next = list->next;
        if (launched && conflicts.count < MAX_UNDECIDED) {
            DL_APPEND(conflicts.undecided, list);
            conflicts.count++;
        } else {
            free(list);
        }
    }
}

static uint8_t touch_of(const struct fl_use *use, const struct fl_conflict *conflict)
{
    const struct fl_use *other = use == &conflict->later ? &conflict->earlier : &conflict->later;

    if (fl_effect_of(use) >= FL_EFFECT_WRITES)
        return FL_TOUCH_WRITE;
    /* A sample cannot see a kernel's writes beside those of a copy. */
    return is_kernel(use) && (other->touch == FL_TOUCH_WRITE ||
                              fl_samples_share_a_write(&conflict->earlier, &conflict->later))
               ? FL_TOUCH_UNKNOWN
               : FL_TOUCH_READ;
}

/* The wait that an earlier race asks for may mend this one too. */
static bool needs_another_wait(const struct fl_conflict *conflict)
{
    uint64_t pair = fl_mix(fl_mix(0, conflict->earlier.queue), conflict->later.queue);
    uint32_t latest = fl_memo_get(&conflicts.reported, pair);

    if (latest && (int32_t)((uint32_t)conflict->earlier.point.returned - latest) < 0)
        return false;
    fl_memo_set(&conflicts.reported, pair, (uint32_t)conflict->entries);
    return true;
}

/* Takes the oldest race off the list, and drops what has turned out to be none. */
static struct fl_conflict *next_race(void)
{
    struct fl_conflict *conflict, *next;

    DL_FOREACH_SAFE (conflicts.undecided, conflict, next) {
        enum fl_answer answer = is_race(&conflict->earlier, &conflict->later);

        if (answer == FL_UNSURE)
            continue;
        DL_DELETE(conflicts.undecided, conflict);
        conflicts.count--;
        if (answer == FL_YES && needs_another_wait(conflict)) {
            uint8_t earlier = touch_of(&conflict->earlier, conflict);

            conflict->later.touch = touch_of(&conflict->later, conflict);
            conflict->earlier.touch = earlier;
            return conflict;
        }
        free(conflict);
    }
    return NULL;
}

/* In a loop, the next write races with this read too. So a launch is in at most one finding. */
static void report(struct fl_op *op, const struct fl_conflict *race)
{
    const struct fl_use *earlier = &race->earlier, *later = &race->later;
    const struct fl_queue *queue = fl_at(later->queue);
    struct fl_stored_finding finding = {.type = FL_FINDING_MISSING_WAIT,
                                        .platform = queue->platform,
                                        .site = later->site,
                                        .address = fl_max(earlier->address, later->address),
                                        .earlier = race->range,
                                        .misuse = fl_use_describe(earlier)};
    fl_ref first = fl_memo_get(&conflicts.findings, earlier->site.stack)
                       ?: fl_memo_get(&conflicts.findings, later->site.stack);

    finding.misuse.certain = true;
    finding.misuse.block = race->block;
    finding.misuse.later_queue = queue->handle;
    finding.misuse.later =
        (struct fl_later_use){later->name, later->argument, later->type, later->touch,
                              .reused = earlier->block != later->block};
    first = fl_finding_record(op, &finding, first);
    fl_memo_set(&conflicts.findings, earlier->site.stack, first);
    fl_memo_set(&conflicts.findings, later->site.stack, first);
}

void fl_conflicts_report(struct fl_op *op)
{
    fl_track_lock();
    fl_samples_poll();
    for (struct fl_conflict *race; (race = next_race());) {
        report(op, race);
        free(race);
    }
    fl_track_unlock();
}
