#include "track/traps.h"

#include "process/memo.h"
#include "track/findings.h"
#include "track/live.h"
#include "track/lock.h"
#include "track/order.h"
#include "writer/writer.h"

#include <sys/mman.h>
#include <unistd.h>

#define MAX_TRAPS 256

struct trap {
    uint64_t start, end; /* of its pages; the latter is 0 in a free entry */
    struct fl_use copy;
};

static struct {
    struct trap all[MAX_TRAPS];
    size_t count; /* the entries from here on are free */
    uint64_t lifted;
    fl_ref unannounced;   /* the latest finding, until the program waits anyway */
    struct fl_memo raced; /* the stacks of the copies that are in a finding */
} traps FL_PER_PROCESS;

#define EACH_TRAP(trap, first, last)                                                     \
    for (struct trap *trap = traps.all; trap < traps.all + FL_LOAD(traps.count); trap++) \
        if (FL_ACQUIRE(trap->end) > (first) && FL_LOAD(trap->start) <= (last))

static bool is_destination(const struct trap *trap)
{
    return trap->copy.touch == FL_TOUCH_WRITE;
}

/* Where traps overlap, the stricter one holds. */
static void protect(uint64_t start, uint64_t end)
{
    for (int strict = 0; strict < 2; strict++)
        EACH_TRAP (trap, start, end - 1)
            if (is_destination(trap) == strict)
                mprotect((void *)fl_max(start, trap->start),
                         fl_min(end, trap->end) - fl_max(start, trap->start),
                         strict ? PROT_NONE : PROT_READ);
}

static void open_pages(struct trap *trap)
{
    uint64_t start = FL_LOAD(trap->start), end = FL_LOAD(trap->end);

    if (end > start)
        mprotect((void *)start, end - start, PROT_READ | PROT_WRITE);
    __atomic_fetch_add(&traps.lifted, 1, __ATOMIC_SEQ_CST);
    FL_PUBLISH(trap->end, 0);
}

static void lift(struct trap *trap)
{
    uint64_t end = trap->end;

    open_pages(trap);
    while (traps.count && !traps.all[traps.count - 1].end)
        FL_STORE(traps.count, traps.count - 1);
    if (end)
        protect(trap->start, end);
}

/* A correct program must never meet a trap, so pages that the copy shares with other data stay
 * open. An allocation has pages of its own, which count as the copy's if most of it is: allocators
 * round sizes up to a power of two.
 */
static struct trap trap_for(const struct fl_use *copy)
{
    const struct fl_slot *range = fl_live_find(copy->address);
    uint64_t page = (uint64_t)getpagesize(), end = copy->address + copy->size;

    if (!range || range->state != FL_STATE_LIVE || end - 1 > fl_slot_last(range))
        return (struct trap){0};
    if (range->kind == FAULTLINE_KIND_HOST && copy->address == range->base &&
        (copy->size > range->size / 2 || range->size <= 512))
        end = fl_round_up(end, page);
    return (struct trap){fl_round_up(copy->address, page), fl_round_down(end, page), *copy};
}

static void add(const struct trap *next)
{
    struct trap *place = traps.all;

    /* A later copy on the same queue stands for an earlier one. */
    EACH_TRAP (trap, next->start, next->start) {
        if (trap->copy.address == next->copy.address && trap->copy.size == next->copy.size &&
            trap->copy.queue == next->copy.queue && trap->copy.touch == next->copy.touch) {
            trap->copy = next->copy;
            return;
        }
    }
    while (place < traps.all + MAX_TRAPS && place->end)
        place++;
    if (place == traps.all + MAX_TRAPS)
        return;
    place->copy = next->copy;
    FL_STORE(place->start, next->start);
    FL_PUBLISH(place->end, next->end);
    FL_STORE(traps.count, fl_max(traps.count, (size_t)(place - traps.all) + 1));
    protect(next->start, next->end);
}

void fl_trap_set(struct fl_op *op, const struct fl_use *copy)
{
    struct trap trap;

    if (!op->driver->watch_host || !op->driver->watch_host())
        return;
    fl_track_lock();
    trap = trap_for(copy);
    if (trap.start < trap.end && !fl_memo_get(&traps.raced, copy->site.stack) &&
        !fl_order_may_be_before(copy->point, 0, 0) && !fl_order_may_wait_for_host(copy->queue))
        add(&trap);
    fl_track_unlock();
}

/* A finding is held back until the program waits anyway. A report takes long enough for the copy to
 * finish, which would change the program's results. */
void fl_traps_collect(struct fl_op *op)
{
    if (!op->waited && !FL_LOAD(traps.count))
        return;
    fl_track_lock();
    EACH_TRAP (trap, 0, UINT64_MAX)
        if (fl_order_may_be_before(trap->copy.point, 0, 0))
            lift(trap);
    if (op->waited && traps.unannounced) {
        op->has_findings = true;
        traps.unannounced = 0;
    }
    fl_track_unlock();
}

FL_UNSANITIZED bool fl_traps_cover(uint64_t address, uint64_t size)
{
    EACH_TRAP (trap, address, fl_last_byte(address, size))
        return true;
    return false;
}

uint64_t fl_traps_lifted(void)
{
    return __atomic_load_n(&traps.lifted, __ATOMIC_SEQ_CST);
}

static void report(const struct fl_use *copy, uint64_t address, const struct fl_site *site)
{
    const struct fl_slot *range = fl_live_find(copy->address);
    struct fl_stored_finding finding = {.type = FL_FINDING_HOST_RACE,
                                        .platform = range ? range->platform : 0,
                                        .site = *site,
                                        .address = fl_max(address, copy->address),
                                        .misuse = fl_use_describe(copy)};

    if (!range || fl_memo_get(&traps.raced, copy->site.stack))
        return;
    finding.earlier = *range;
    traps.unannounced = fl_finding_record(NULL, &finding, 0);
    fl_memo_set(&traps.raced, copy->site.stack, traps.unannounced);
}

void fl_traps_touch(uint64_t address, uint64_t size, bool writes, const struct fl_site *site)
{
    uint64_t last = fl_last_byte(address, size);

    fl_track_lock();
    EACH_TRAP (trap, address, last) {
        const struct fl_use *copy = &trap->copy;

        if (!writes && !is_destination(trap))
            continue;
        if (site && address < copy->address + copy->size && last >= copy->address &&
            !fl_order_may_be_before(copy->point, 0, 0)) {
            report(copy, address, site);
            site = NULL;
        }
        lift(trap);
    }
    fl_track_unlock();
}

void fl_traps_abandon(void)
{
    EACH_TRAP (trap, 0, UINT64_MAX)
        open_pages(trap);
}
