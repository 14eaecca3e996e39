#include "track/race.h"

#include "track/backlog.h"
#include "track/conflicts.h"
#include "track/findings.h"
#include "track/footprints.h"
#include "track/lock.h"
#include "track/order.h"
#include "track/samples.h"
#include "track/traps.h"
#include "writer/writer.h"

/* Looking for samples costs a cache miss for each that is on the way. */
#define CALLS_PER_POLL 64

/* A launch between the two halves of its check. */
struct check {
    struct fl_accesses accesses;
    struct fl_conflict *conflicts;
};

static FL_PER_THREAD struct {
    struct check check;
    struct fl_deferred_launch *deferred;
    bool undecided; /* this thread has left a conflict to be reported */
} current;

#define EACH_ACCESS(access, check)                           \
    for (struct fl_access *access = (check)->accesses.items; \
         access < (check)->accesses.items + (check)->accesses.count; access++)

/* `pattern` is that of a launch from the backlog, which it is too late to sample. */
static void compare(struct check *check, uint64_t entry, bool may_sample, struct fl_role *pattern)
{
    EACH_ACCESS (access, check) {
        struct fl_use *use = &access->use;

        if (use->touch == FL_TOUCH_UNKNOWN && !access->crowded)
            use->role = fl_role_of(access->role_key, FL_ROLE_OF_POINTER);
        if (use->role && pattern)
            fl_role_skip_turn(use->role, pattern);
        else if (use->role && may_sample)
            fl_sample_plan(use, access->end, ((const struct fl_queue *)fl_at(use->queue))->device);
        fl_conflicts_find(access, entry, &check->conflicts);
    }
}

static void enter_order(struct check *check, const struct fl_stored_work *work, uint64_t entry)
{
    struct fl_point point = fl_order_apply(work, entry);

    EACH_ACCESS (access, check)
        access->use.point = point;
    if (fl_options()->races && point.scope)
        fl_footprints_add(point, &check->accesses);
}

static void finish(struct check *check, bool launched)
{
    EACH_ACCESS (access, check) {
        if (launched)
            fl_uses_add(access->key, &access->use);
        if (launched && access->range_key)
            fl_uses_add(access->range_key, &access->use);
    }
    fl_conflicts_keep(check->conflicts, launched);
    current.undecided |= check->conflicts != NULL;
    free(check->accesses.items);
    *check = (struct check){0};
}

/* If the launch is still in the driver, its own thread finishes the check. */
static void check_late(const struct fl_deferred_launch *launch, void *open)
{
    struct check closed = {0}, *check = open ?: &closed;

    check->accesses =
        fl_accesses_of(&launch->work, launch->arguments, launch->pattern ? &launch->words : NULL);
    compare(check, launch->entry, false, launch->pattern);
    enter_order(check, &launch->work, launch->entry);
    if (!open)
        finish(check, true);
}

static void check_now(struct fl_op *op, const struct fl_stored_work *work, bool may_sample)
{
    struct check *check = &current.check;
    struct fl_saved_arguments *arguments =
        fl_work_has_nodes(work->type) ? NULL : fl_arguments_recall(work->contents);

    fl_track_lock();
    if (work->queue && (fl_options()->races || work->type != FL_WORK_KERNEL))
        check->accesses = fl_accesses_of(work, arguments, NULL);
    if (fl_options()->races)
        compare(check, op->launch, may_sample, NULL);
    enter_order(check, work, op->launch);
    if (fl_options()->races)
        fl_footprints_select(work->queue);
    fl_track_unlock();
    free(arguments);
    EACH_ACCESS (access, check)
        if (access->use.sample)
            fl_sample_before(op, &access->use, access->context);
}

/* Only a launch that could be sampled counts towards a sample. A copy's trap is needed at once. */
static bool may_defer(const struct fl_stored_work *work, bool may_sample)
{
    if (!fl_options()->races || fl_work_has_nodes(work->type))
        return false;
    return work->type == FL_WORK_KERNEL ? may_sample
                                        : work->type == FL_WORK_FILL || !fl_options()->host_races;
}

void fl_race_launch_begin(struct fl_op *op, const struct fl_stored_work *work, bool may_sample)
{
    /* One call may run several command lists. */
    fl_race_launch_end(op, true);
    if (may_defer(work, may_sample))
        current.deferred = fl_backlog_add(work, op->launch, check_late, &current.check);
    if (!current.deferred)
        check_now(op, work, may_sample);
}

/* A fill of host memory is often a flag, which the host polls. */
static bool is_pinned_copy(const struct fl_access *access)
{
    return fl_options()->host_races && access->use.size && access->use.type != FL_WORK_FILL &&
           fl_kind_in(access->kind, FL_KIND(HOST) | FL_KIND(REGISTERED));
}

void fl_race_launch_end(struct fl_op *op, bool launched)
{
    struct fl_deferred_launch *deferred = current.deferred;
    struct check *check = &current.check;

    current.deferred = NULL;
    if (deferred && launched && fl_backlog_close(deferred, check))
        return;
    if (deferred)
        fl_track_update(); /* which begins the check, unless another thread has */
    if (!check->accesses.count)
        return;
    EACH_ACCESS (access, check) {
        if (access->use.sample)
            fl_sample_after(op, &access->use, launched);
        if (launched && is_pinned_copy(access))
            fl_trap_set(op, &access->use);
    }
    fl_track_lock();
    finish(check, launched);
    fl_track_unlock();
}

void fl_race_collect(struct fl_op *op)
{
    static FL_PER_THREAD unsigned calls;

    if (fl_options()->races && (op->waited || current.undecided ||
                                (++calls % CALLS_PER_POLL == 0 && fl_samples_are_pending())))
        fl_conflicts_report(op);
    current.undecided = false;
    if (fl_options()->host_races)
        fl_traps_collect(op);
}

bool fl_race_check(struct fl_op *op, const struct fl_release *release, fl_ref queue)
{
    struct fl_stored_finding finding = {
        .type = FL_FINDING_STREAM_RACE, .address = release->address, .earlier = release->before};
    const struct fl_use *uses;

    if (!release->slot || !release->before.used ||
        !fl_kind_in(release->before.kind, FL_KIND(POOL) | FL_KIND(DEVICE)))
        return false;
    fl_track_lock();
    uses = fl_uses_at(release->before.serial);
    for (const struct fl_use *use = uses; uses && use < uses + FL_MAX_USES && use->queue; use++)
        if ((fl_compare(use->certain, finding.misuse.certain)
                 ?: fl_compare(use->site.time, finding.misuse.site.time)) > 0 &&
            !fl_order_may_be_before(use->point, queue, 0))
            finding.misuse = fl_use_describe(use);
    fl_track_unlock();
    if (!finding.misuse.site.time)
        return false;
    finding.misuse.later_queue = op->stream;
    fl_track_finding(op, &finding);
    /* If that word is dead, a sample would be the only work to meet the free. */
    if (!finding.misuse.certain && !(release->before.flags & FL_RANGE_GUARDED))
        fl_samples_wait(release->before.base, release->before.size);
    return true;
}
