#include "track/race.h"

#include "track/conflicts.h"
#include "track/findings.h"
#include "track/lock.h"
#include "track/order.h"
#include "track/samples.h"
#include "track/traps.h"
#include "writer/writer.h"

/* Looking for samples costs a cache miss for each that is on the way. */
#define CALLS_PER_POLL 64

/* A launch between its two calls. */
static FL_PER_THREAD struct {
    struct fl_point point;
    struct fl_accesses accesses;
    struct fl_conflict *conflicts;
    bool undecided; /* the launch has left a conflict to be reported */
} current;

#define EACH_ACCESS(access)                                 \
    for (struct fl_access *access = current.accesses.items; \
         access < current.accesses.items + current.accesses.count; access++)

static void check(struct fl_access *access, bool may_sample)
{
    struct fl_use *use = &access->use;

    if (use->touch == FL_TOUCH_UNKNOWN && !access->crowded)
        use->role = fl_role_of(access->role_key);
    if (use->role && may_sample)
        fl_sample_plan(use, access->end, ((const struct fl_queue *)fl_at(use->queue))->device);
    fl_conflicts_find(access, &current.conflicts);
}

void fl_race_launch_begin(struct fl_op *op, const struct fl_stored_work *work, bool may_sample)
{
    struct fl_saved_arguments *arguments =
        fl_work_has_nodes(work->type) ? NULL : fl_arguments_recall(work->contents);

    /* One call may run several command lists. */
    fl_race_launch_end(op, true);
    fl_track_lock();
    if (work->queue && (fl_options()->races || work->type != FL_WORK_KERNEL))
        current.accesses = fl_accesses_of(work, arguments);
    if (fl_options()->races)
        EACH_ACCESS (access)
            check(access, may_sample);
    fl_track_unlock();
    free(arguments);
    current.point = fl_order_apply(work, op->launch);
    EACH_ACCESS (access)
        if (access->use.sample)
            fl_sample_before(op, &access->use, access->context);
}

/* A fill of host memory is often a flag, which the host polls. */
static bool is_pinned_copy(const struct fl_access *access)
{
    return fl_options()->host_races && access->use.size && access->use.type != FL_WORK_FILL &&
           fl_kind_in(access->kind, FL_KIND(HOST) | FL_KIND(REGISTERED));
}

void fl_race_launch_end(struct fl_op *op, bool launched)
{
    if (!current.accesses.count)
        return;
    EACH_ACCESS (access) {
        access->use.point = current.point;
        if (access->use.sample)
            fl_sample_after(op, &access->use, launched);
        if (launched && is_pinned_copy(access))
            fl_trap_set(op, &access->use);
    }
    fl_track_lock();
    EACH_ACCESS (access) {
        if (launched)
            fl_uses_add(access->key, &access->use);
        if (launched && access->range_key)
            fl_uses_add(access->range_key, &access->use);
    }
    fl_conflicts_keep(current.conflicts, launched);
    fl_track_unlock();
    free(current.accesses.items);
    current.undecided |= current.conflicts != NULL;
    current.conflicts = NULL;
    current.accesses = (struct fl_accesses){0};
}

void fl_race_collect(struct fl_op *op)
{
    static FL_PER_THREAD unsigned calls;

    if (fl_options()->races && (op->waited || current.undecided || ++calls % CALLS_PER_POLL == 0))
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
