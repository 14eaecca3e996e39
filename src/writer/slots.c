#include "writer/slots.h"

#include "process/process.h"
#include "record/platform.h"
#include "record/sums.h"
#include "writer/accounts.h"
#include "writer/store.h"
#include "writer/writer.h"

#define DEVICES 33 /* none, 0 to 30, and all the rest */

static struct fl_pool pool FL_PER_PROCESS;
static fl_ref usages[FL_PLATFORM_COUNT][FL_KIND_COUNT][DEVICES] FL_PER_PROCESS;

void fl_slot_fill(struct fl_slot *slot, const struct fl_slot *range, uint8_t state, uint64_t serial)
{
    const size_t rest = offsetof(struct fl_slot, serial) + sizeof serial;

    FL_STORE(slot->serial, 0);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    memcpy(slot, range, offsetof(struct fl_slot, serial));
    memcpy((char *)slot + rest, (const char *)range + rest, sizeof *slot - rest);
    slot->state = state;
    FL_PUBLISH(slot->serial, serial);
}

struct fl_slot *fl_slot_take(const struct fl_slot *range)
{
    struct fl_slot *slot = fl_pool_take(&pool, (struct fl_store){FL_LIST_RANGES, sizeof *slot},
                                        offsetof(struct fl_slot, next_free));

    if (slot)
        fl_slot_fill(slot, range, range->state, fl_next_serial());
    return slot;
}

void fl_slot_give_back(struct fl_slot *slot)
{
    FL_PUBLISH(slot->serial, 0);
    fl_pool_give_back(&pool, slot, offsetof(struct fl_slot, next_free));
}

static void count(const struct fl_slot *range, uint8_t kind, bool gained)
{
    fl_ref *ref =
        &usages[range->platform][kind][fl_min((uint64_t)(range->device + 1), DEVICES - 1)];

    if (!*ref && gained) {
        struct fl_usage first = {
            .platform = range->platform, .kind = kind, .device = range->device};

        *ref = fl_ref_of(fl_writer_add(FL_LIST_USAGE, &first, sizeof first));
    }
    if (*ref)
        fl_usage_change(fl_at(*ref), range->size, gained);
}

static void count_with_total(const struct fl_slot *range, bool gained)
{
    count(range, range->kind, gained);
    if (fl_kind_is_own(range->kind) && !(range->flags & FL_RANGE_IMPORTED))
        count(range, FL_KIND_TOTAL, gained);
}

void fl_usage_add(const struct fl_slot *range)
{
    count_with_total(range, true);
    fl_account_add_range(range);
}

void fl_usage_remove(const struct fl_slot *range)
{
    count_with_total(range, false);
    fl_account_remove_range(range);
}
