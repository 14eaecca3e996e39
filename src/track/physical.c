#include "track/physical.h"

#include "base/memo.h"
#include "base/process.h"
#include "record/slots.h"
#include "record/writer.h"
#include "track/findings.h"
#include "track/lock.h"
#include "track/ranges.h"

static struct fl_memo handles[FL_PLATFORM_COUNT - 1] FL_PER_PROCESS;

struct fl_range *fl_physical_find(unsigned platform, uint64_t handle)
{
    fl_ref ref = fl_memo_get(&handles[platform - 1], handle);

    return ref ? fl_at(ref) : NULL;
}

static void end_if_unused(struct fl_range *physical, const struct fl_site *site)
{
    if (physical->references || physical->link)
        return;
    if (fl_physical_find(physical->platform, physical->handle) == physical)
        fl_memo_set(&handles[physical->platform - 1], physical->handle, 0);
    physical->changed = *site;
    FL_PUBLISH(physical->state, FL_STATE_ENDING);
    fl_history_add(physical, FL_STATE_ENDED);
    fl_usage_remove(physical);
    fl_slot_give_back(physical);
}

static void add(const struct fl_range *fresh)
{
    struct fl_range *physical = fl_physical_find(fresh->platform, fresh->handle);

    if (physical && (fresh->flags & FL_RANGE_IMPORTED)) {
        physical->references++;
        return;
    }
    /* The driver reuses the handle, so its release was missed, or has yet to return. */
    if (physical) {
        physical->references = 0;
        end_if_unused(physical, &fresh->born);
    }
    physical = fl_slot_take(fresh);
    if (!physical)
        return;
    if (fl_memo_set(&handles[fresh->platform - 1], fresh->handle, fl_ref_of(physical))) {
        fl_usage_add(physical);
    } else {
        fl_slot_give_back(physical);
        fl_writer_gap();
    }
}

void fl_track_physical(struct fl_op *op, uint64_t handle, uint64_t size, int device, bool imported)
{
    struct fl_range fresh = {.size = size,
                             .context = op->context,
                             .handle = handle,
                             .references = 1,
                             .flags = imported ? FL_RANGE_IMPORTED : 0,
                             .device = (int16_t)device,
                             .platform = op->platform->id,
                             .kind = FL_KIND_PHYSICAL,
                             .state = FL_STATE_LIVE,
                             .born = *fl_op_site(op)};

    fl_op_about(op, FL_KIND_PHYSICAL, handle, size);
    fl_track_lock();
    add(&fresh);
    fl_track_unlock();
}

void fl_track_retained(struct fl_op *op, uint64_t handle)
{
    struct fl_range *physical;

    fl_op_about(op, FL_KIND_PHYSICAL, handle, 0);
    fl_track_lock();
    physical = fl_physical_find(op->platform->id, handle);
    if (physical)
        physical->references++;
    fl_track_unlock();
}

uint64_t fl_track_physical_release_begin(struct fl_op *op, uint64_t handle)
{
    struct fl_range *physical;
    uint64_t serial;

    fl_op_site(op);
    fl_track_lock();
    physical = fl_physical_find(op->platform->id, handle);
    serial = physical ? physical->serial : 0;
    fl_op_about(op, FL_KIND_PHYSICAL, handle, physical ? physical->size : 0);
    fl_track_unlock();
    return serial;
}

static void cut_mappings_loose(struct fl_range *physical, const struct fl_site *site,
                               struct fl_range *example)
{
    struct fl_range *range;

    FL_EACH_RANGE (range, fl_walk_all()) {
        if (range->kind != FAULTLINE_KIND_MAPPING || range->link != fl_ref_of(physical))
            continue;
        range->link = 0;
        range->flags |= FL_RANGE_DANGLING;
        if (range->state == FL_STATE_LIVE) {
            range->changed = *site;
            *example = *range;
        }
    }
    physical->link = 0;
}

void fl_track_physical_release_end(struct fl_op *op, uint64_t handle, uint64_t token, int result)
{
    struct fl_finding finding = {.type = FL_FINDING_FREE_WHILE_MAPPED, .address = handle};
    struct fl_range *physical;

    if (result || !token)
        return;
    fl_track_lock();
    physical = fl_physical_find(op->platform->id, handle);
    if (physical && physical->serial == token && physical->references) {
        if (--physical->references == 0 && physical->link && !op->platform->strict)
            cut_mappings_loose(physical, &op->site, &finding.earlier);
        end_if_unused(physical, &op->site);
    }
    fl_track_unlock();
    if (finding.earlier.serial)
        fl_track_finding(op, &finding);
}

void fl_physical_mapped(struct fl_range *mapping)
{
    struct fl_range *physical = fl_physical_find(mapping->platform, mapping->handle);

    mapping->link = fl_ref_of(physical);
    if (!physical)
        return;
    physical->link++;
    if (!physical->size) {
        fl_usage_remove(physical);
        physical->size = mapping->size;
        fl_usage_add(physical);
    }
}

void fl_physical_unmapped(const struct fl_range *mapping)
{
    struct fl_range *physical = mapping->link ? fl_at((fl_ref)mapping->link) : NULL;

    if (!physical)
        return;
    physical->link--;
    end_if_unused(physical, &mapping->changed);
}
