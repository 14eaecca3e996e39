#include "track/map.h"

#include "base/process.h"
#include "record/slots.h"
#include "record/writer.h"
#include "track/findings.h"
#include "track/lock.h"
#include "track/physical.h"
#include "track/ranges.h"

static bool is_mapping_of(const struct fl_range *range, const struct fl_op *op)
{
    return range->kind == FAULTLINE_KIND_MAPPING && range->platform == op->platform->id;
}

/* The first mapping in a span, once no map or unmap is under way there. */
static struct fl_range *settled_mapping(const struct fl_op *op, uint64_t base, uint64_t size)
{
    for (;; fl_track_wait()) {
        struct fl_range *range, *first = NULL;

        FL_EACH_RANGE (range, fl_walk_over(base, size)) {
            if (!is_mapping_of(range, op))
                continue;
            if (range->state != FL_STATE_LIVE || (range->scratch & FL_RANGE_PINNED))
                break;
            first = first ? first : range;
        }
        if (!range)
            return first;
    }
}

/* A map may cross from one reservation into the next. */
static bool is_reserved(const struct fl_range *range)
{
    for (uint64_t address = range->base;;) {
        const struct fl_range *reservation = fl_ranges_reservation(address);

        if (!reservation || reservation->platform != range->platform)
            return false;
        if (fl_range_last(reservation) >= fl_range_last(range))
            return true;
        address = fl_range_last(reservation) + 1;
    }
}

static void retire_mappings(const struct fl_op *op, const struct fl_range *over, uint64_t serial)
{
    struct fl_range *range;

    FL_EACH_RANGE (range, fl_walk_over(over->base, over->size))
        if (serial ? range->serial == serial
                   : range->platform == over->platform && range->kind != FAULTLINE_KIND_RESERVATION)
            fl_ranges_retire(range, &op->site);
}

/* Claims the range if it is free. Otherwise finds the rival, if the driver still has it. */
static enum fl_answer claim(struct fl_op *op, struct fl_map *map)
{
    struct fl_range *range = &map->range, *rival;
    enum fl_answer held = FL_NO;

    while ((rival = settled_mapping(op, range->base, range->size))) {
        map->rival = *rival;
        fl_track_unlock();
        held = op->platform->holds(op, fl_max(range->base, map->rival.base));
        fl_track_lock();
        if (held != FL_NO)
            return held;
        retire_mappings(op, &map->rival, map->rival.serial);
        map->rival.serial = 0;
    }
    map->claim = fl_ranges_claim(range);
    range->serial = map->claim ? map->claim->serial : 0;
    return held;
}

/* The double-map code means that and nothing else. */
static bool has_other_defect(const struct fl_op *op, const struct fl_map *map)
{
    const struct fl_range *range = &map->range;
    uint64_t granule = op->platform->granule(op, map->rival.device), known = map->physical_size;

    if (map->flawed || !map->reserved || (range->base | range->size | map->offset) % granule)
        return true;
    if (op->platform->strict)
        return known && range->size != known;
    return known && (map->offset > known || range->size > known - map->offset);
}

bool fl_track_map_begin(struct fl_op *op, struct fl_map *map)
{
    struct fl_range *range = &map->range;
    const struct fl_range *physical;
    enum fl_answer held;

    fl_op_about(op, FAULTLINE_KIND_MAPPING, range->base, range->size);
    if (!range->size || !range->handle || !range->base)
        return true;
    range->platform = op->platform->id;
    range->kind = FAULTLINE_KIND_MAPPING;
    range->state = FL_STATE_MAPPING;
    range->references = 1;
    range->born = *fl_op_site(op);

    fl_track_lock();
    physical = fl_physical_find(range->platform, range->handle);
    range->device = (int16_t)(physical ? physical->device : FAULTLINE_NO_DEVICE);
    map->physical_size = physical ? physical->size : 0;
    /* Unless we have missed things, a handle that we do not know is not one. */
    map->flawed |= !physical && !FL_LOAD(fl_header->gaps);
    map->reserved = is_reserved(range);
    held = claim(op, map);
    fl_track_unlock();

    if (!map->rival.serial)
        return true;
    map->flawed = has_other_defect(op, map);
    /* A lenient driver would accept it, or damage the old mapping before it refuses. */
    return op->platform->strict || held != FL_YES || map->flawed ||
           fl_options()->double_map != FL_DOUBLE_MAP_ERROR;
}

static void settle(const struct fl_op *op, struct fl_map *map, int result)
{
    struct fl_range *slot =
        map->claim && map->claim->serial == map->range.serial ? map->claim : NULL;

    if (result) {
        if (slot)
            fl_ranges_drop(slot);
        return;
    }
    if (!slot) {
        if (op->platform->strict)
            retire_mappings(op, &map->range, 0);
        slot = fl_ranges_add(&map->range);
    }
    if (!slot)
        return;
    /* It may have waited for an unmap, and must not seem older than that. */
    slot->born.time = fl_now();
    FL_PUBLISH(slot->state, FL_STATE_LIVE);
    fl_usage_add(slot);
    fl_physical_mapped(slot);
    fl_track_wake();
}

int fl_track_map_end(struct fl_op *op, struct fl_map *map, int result)
{
    const struct fl_platform *platform = op->platform;
    bool rejected = result == platform->invalid;
    bool doubled = map->rival.serial && (result ? rejected && !map->flawed : !platform->strict);
    struct fl_finding finding = {.address = map->range.base, .size = map->range.size};
    const struct fl_range *reservation;

    if (!map->range.born.time)
        return result;
    fl_track_lock();
    settle(op, map, result);
    reservation = map->reserved ? NULL : fl_ranges_reservation(map->range.base);
    if (reservation)
        finding.earlier = *reservation;
    fl_track_unlock();

    if (doubled && rejected && fl_options()->double_map == FL_DOUBLE_MAP_ERROR)
        result = platform->double_map;
    finding.result = result;
    if (doubled) {
        finding.type = FL_FINDING_DOUBLE_MAP;
        finding.earlier = map->rival;
        fl_track_finding(op, &finding);
    } else if (!map->reserved && !FL_LOAD(fl_header->gaps) &&
               (rejected || (!result && reservation))) {
        finding.type = FL_FINDING_MAP_OUTSIDE_RESERVATION;
        fl_track_finding(op, &finding);
    }
    return result;
}

static bool lies_within(const struct fl_range *range, uint64_t base, uint64_t size)
{
    return range->base >= base && fl_range_last(range) <= fl_last_byte(base, size);
}

void fl_track_unmap_begin(struct fl_op *op, struct fl_unmap *unmap)
{
    struct fl_range *range;
    bool reserved;

    fl_op_about(op, FAULTLINE_KIND_MAPPING, unmap->base, unmap->size);
    if (!unmap->size)
        return;
    fl_op_site(op);
    fl_track_lock();
    settled_mapping(op, unmap->base, unmap->size);
    FL_EACH_RANGE (range, fl_walk_over(unmap->base, unmap->size)) {
        if (!is_mapping_of(range, op))
            continue;
        if (unmap->count++ == 0)
            unmap->first = *range;
        if (!lies_within(range, unmap->base, unmap->size))
            unmap->cut = *range;
        range->changed = op->site;
        FL_PUBLISH(range->state, FL_STATE_ENDING);
    }
    reserved = fl_ranges_reservation(unmap->base);
    fl_track_unlock();

    if (!unmap->count) {
        enum fl_answer held = op->platform->holds(op, unmap->base);

        unmap->nothing =
            held == FL_NO || (held == FL_UNSURE && reserved && !FL_LOAD(fl_header->gaps));
    }
}

/* Lenient drivers report success whatever they did, and differ in what they unmap. */
static bool was_unmapped(struct fl_op *op, const struct fl_unmap *unmap,
                         const struct fl_range *range)
{
    bool whole = lies_within(range, unmap->base, unmap->size);
    uint64_t base = range->base;
    enum fl_answer held;

    if (whole && (op->platform->strict || (unmap->count == 1 && base == unmap->base)))
        return true;
    fl_track_unlock();
    held = op->platform->holds(op, fl_max(base, unmap->base));
    fl_track_lock();
    return held == FL_NO || (held == FL_UNSURE && whole);
}

static void settle_unmap(struct fl_op *op, const struct fl_unmap *unmap, int result)
{
    struct fl_range *range;

    FL_EACH_RANGE (range, fl_walk_over(unmap->base, unmap->size)) {
        uint64_t serial = range->serial;
        bool gone;

        if (range->state != FL_STATE_ENDING ||
            memcmp(&range->changed, &op->site, sizeof op->site) != 0)
            continue;
        gone = !result && was_unmapped(op, unmap, range);
        if (range->serial != serial)
            continue;
        if (gone) {
            fl_ranges_end(range);
        } else {
            FL_PUBLISH(range->state, FL_STATE_LIVE);
            range->changed =
                serial == unmap->first.serial ? unmap->first.changed : (struct fl_site){0};
        }
    }
    fl_track_wake();
}

void fl_track_unmap_end(struct fl_op *op, struct fl_unmap *unmap, int result)
{
    struct fl_finding finding = {.address = unmap->base, .size = unmap->size, .result = result};

    fl_track_lock();
    if (unmap->count)
        settle_unmap(op, unmap, result);
    if (unmap->nothing)
        fl_history_find(FL_STATE_ENDED, unmap->base, fl_last_byte(unmap->base, unmap->size), false,
                        &finding.earlier);
    fl_track_unlock();

    if (result && result != op->platform->invalid)
        return;
    if (unmap->cut.serial && (result || !op->platform->strict)) {
        finding.type = FL_FINDING_PARTIAL_UNMAP;
        finding.earlier = unmap->cut;
        fl_track_finding(op, &finding);
    } else if (unmap->nothing) {
        finding.type = FL_FINDING_UNMAP_NOTHING;
        fl_track_finding(op, &finding);
    }
}

uint64_t fl_track_until_hole(const struct fl_op *op, uint64_t base, uint64_t size)
{
    int *token = fl_track_read_lock();
    const struct fl_range *range;
    uint64_t mapped = 0;

    while (mapped < size && (range = fl_ranges_find(base + mapped)) && is_mapping_of(range, op))
        mapped = fl_range_last(range) + 1 - base;
    fl_track_read_unlock(token);
    /* It may be a mapping that we missed. */
    return mapped < size && op->platform->holds(op, base + mapped) == FL_NO ? mapped : size;
}

void fl_track_access(struct fl_op *op, uint64_t base, uint64_t size, uint32_t devices,
                     enum faultline_access access)
{
    struct fl_range *range;

    fl_op_site(op);
    fl_track_lock();
    FL_EACH_RANGE (range, fl_walk_over(base, size)) {
        /* Access is kept for whole mappings, so a change to a part may only add to it. */
        uint32_t kept = lies_within(range, base, size) ? ~devices : UINT32_MAX;

        if (!is_mapping_of(range, op) || range->state != FL_STATE_LIVE)
            continue;
        range->readers = (range->readers & kept) | (access != FAULTLINE_ACCESS_NONE ? devices : 0);
        range->writers =
            (range->writers & kept) | (access == FAULTLINE_ACCESS_READ_WRITE ? devices : 0);
        if (!(range->flags & FL_RANGE_DANGLING))
            range->changed = op->site;
    }
    fl_track_unlock();
}
