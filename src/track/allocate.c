#include "track/allocate.h"

#include "base/process.h"
#include "track/findings.h"
#include "track/lock.h"
#include "track/ranges.h"

static void stamp(struct fl_op *op, struct fl_range *range)
{
    range->platform = op->platform->id;
    range->state = FL_STATE_LIVE;
    range->references = 1;
    range->born = *fl_op_site(op);
    fl_op_about(op, range->kind, range->base, range->size);
}

/* Whether another platform has a claim on the address that a fresh range would make ambiguous. */
static bool collides(const struct fl_range *other, const struct fl_range *fresh)
{
    return other->platform != fresh->platform && other->state == FL_STATE_LIVE &&
           !fl_range_is(other, FL_KIND(GRAPH) | FL_KIND(REGISTERED));
}

static void retire_with_mappings(struct fl_range *stale, const struct fl_site *site)
{
    struct fl_range *inside;

    if (stale->kind == FAULTLINE_KIND_RESERVATION)
        FL_EACH_RANGE (inside, fl_walk_over(stale->base, stale->size))
            if (inside->kind == FAULTLINE_KIND_MAPPING && inside->platform == stale->platform)
                fl_ranges_retire(inside, site);
    fl_ranges_retire(stale, site);
}

/* The driver has just handed these addresses out, so whatever we have of its own there is gone. */
static bool is_stale(const struct fl_range *other, const struct fl_range *fresh)
{
    if (other->platform != fresh->platform)
        return other->state == FL_STATE_ENDING;
    /* CUDA lets a mapping run past its reservation, and then reserves under it. */
    return other->kind != FAULTLINE_KIND_MAPPING || fresh->kind != FAULTLINE_KIND_RESERVATION;
}

/* Returns whether a range of another platform is in the way, and copies it. */
static bool clear_the_way(const struct fl_range *fresh, struct fl_range *rival)
{
    struct fl_range *other;
    bool collided = false;

    FL_EACH_RANGE (other, fl_walk_over(fresh->base, fresh->size)) {
        if (is_stale(other, fresh)) {
            retire_with_mappings(other, &fresh->born);
        } else if (!collided && collides(other, fresh)) {
            *rival = *other;
            collided = true;
        }
    }
    return collided;
}

static void report_collision(struct fl_op *op, const struct fl_range *fresh,
                             const struct fl_range *rival)
{
    fl_track_finding(op, &(struct fl_finding){.type = FL_FINDING_ADDRESS_COLLISION,
                                              .address = fresh->base,
                                              .size = fresh->size,
                                              .earlier = *rival});
}

/* Returns false, and tracks nothing, if the range collides and may be tried again. */
static bool enter(struct fl_op *op, const struct fl_range *fresh, bool may_retry, bool report)
{
    struct fl_range rival;
    bool collided = false;

    fl_track_lock();
    if (!fl_ranges_claim(fresh)) {
        collided = clear_the_way(fresh, &rival);
        if (!collided || !may_retry)
            fl_ranges_add(fresh);
    }
    fl_track_unlock();
    if (collided && report)
        report_collision(op, fresh, &rival);
    return !collided || !may_retry;
}

bool fl_track_attempt(struct fl_op *op, struct fl_attempts *attempts, int *result, void *pointer)
{
    struct fl_range *range = &attempts->range;
    bool first = attempts->held_count == 0;
    bool may_retry =
        fl_options()->collision == FL_COLLISION_RETRY && attempts->held_count < FL_MAX_RETRIES;

    fl_op_about(op, range->kind, 0, range->size);
    if (*result && first)
        return false;
    if (*result) {
        memcpy(pointer, &attempts->held[--attempts->held_count], sizeof range->base);
        *result = 0;
        may_retry = false;
    }
    if (pointer)
        memcpy(&range->base, pointer, sizeof range->base);
    if (!range->base || !range->size)
        return false;

    stamp(op, range);
    if (!enter(op, range, may_retry && range->base != attempts->hint, first)) {
        attempts->held[attempts->held_count++] = range->base;
        return true;
    }
    while (attempts->held_count) {
        struct fl_range held = *range;

        held.base = attempts->held[--attempts->held_count];
        op->platform->discard(op, &held);
    }
    return false;
}

bool fl_track_own(struct fl_op *op, struct fl_range *range)
{
    struct fl_range rival;
    bool tracked;

    stamp(op, range);
    fl_track_lock();
    tracked = fl_ranges_claim(range) || (!clear_the_way(range, &rival) && fl_ranges_claim(range));
    fl_track_unlock();
    return tracked;
}

static bool is_repeat(const struct fl_range *known, const struct fl_range *fresh)
{
    if (known->kind != fresh->kind || known->platform != fresh->platform ||
        known->state != FL_STATE_LIVE)
        return false;
    /* For a pointer imported into the whole driver, a part stands for all of it. */
    if (fresh->kind == FAULTLINE_KIND_REGISTERED && !known->context && !fresh->context)
        return known->base <= fresh->base && fl_range_last(known) >= fl_range_last(fresh);
    return known->base == fresh->base && known->size == fresh->size;
}

void fl_track_alias(struct fl_op *op, struct fl_range range)
{
    bool driver_chose = fl_range_is(&range, FL_KIND(IPC) | FL_KIND(EXTERNAL));
    struct fl_range *other, rival = {0};

    stamp(op, &range);
    if (!range.base || !range.size)
        return;
    fl_track_lock();
    FL_EACH_RANGE (other, fl_walk_over(range.base, range.size)) {
        if (is_repeat(other, &range))
            break;
        if (driver_chose && collides(other, &range))
            rival = *other;
    }
    if (other)
        other->references += other->references < UINT32_MAX;
    else
        fl_ranges_add(&range);
    fl_track_unlock();
    /* Opening it again would give the same address, so there is nothing to retry. */
    if (rival.serial)
        report_collision(op, &range, &rival);
}

void fl_track_exported(struct fl_op *op, uint64_t address, uint64_t key)
{
    const uint32_t allocations = FL_KIND(DEVICE) | FL_KIND(HOST) | FL_KIND(POOL);
    struct fl_range *range;

    fl_track_lock();
    range = fl_ranges_find(address);
    if (range && range->platform == op->platform->id && fl_range_is(range, allocations)) {
        range->link = key;
        range->flags |= FL_RANGE_EXPORTED;
    }
    fl_track_unlock();
}
