#include "guard/stock.h"

#include "guard/arena.h"
#include "process/lock.h"
#include "process/process.h"

#include <stdlib.h>
#include <utlist.h>

#define MAX_SPARES 1024
#define MAX_QUARANTINED 65536 /* bounds our own memory, and the driver's reservations */

/* Oldest first. */
struct list {
    struct fl_guarded *blocks;
    size_t count;
    uint64_t mapped_size, slot_size; /* sums */
};

/* Under FL_LOCK_GUARD_STOCK. */
static struct {
    struct list live;
    struct list lingering;   /* freed, and still mapped for work that may be running */
    struct list quarantined; /* only addresses */
    struct list spare;       /* memory with its last block's pattern; mapped if it has an arena */
    uint64_t extra;          /* device memory beyond what the program holds */
    uint64_t share;          /* the latest budget that came from free memory, or 0 */
} stock FL_PER_PROCESS;

typedef bool test(const struct fl_guarded *block, const void *data);

static void put(struct list *list, struct fl_guarded *block)
{
    fl_lock(FL_LOCK_GUARD_STOCK);
    DL_APPEND(list->blocks, block);
    list->count++;
    list->mapped_size += block->layout.mapped_size;
    list->slot_size += fl_arena_slot_size(&block->layout);
    fl_unlock(FL_LOCK_GUARD_STOCK);
}

static void unlink_block(struct list *list, struct fl_guarded *block)
{
    DL_DELETE(list->blocks, block);
    list->count--;
    list->mapped_size -= block->layout.mapped_size;
    list->slot_size -= fl_arena_slot_size(&block->layout);
}

enum end {
    OLDEST,
    LATEST
};

static struct fl_guarded *first_from(const struct list *list, enum end end)
{
    return list->blocks && end == LATEST ? list->blocks->prev : list->blocks;
}

static struct fl_guarded *next_from(const struct list *list, enum end end,
                                    const struct fl_guarded *block)
{
    if (end == OLDEST)
        return block->next;
    return block == list->blocks ? NULL : block->prev;
}

/* Takes out the block nearest one end that passes a test, or with NULL the one at that end. */
static struct fl_guarded *take(struct list *list, enum end end, test *wanted, const void *data)
{
    struct fl_guarded *block;

    fl_lock(FL_LOCK_GUARD_STOCK);
    for (block = first_from(list, end); block && wanted && !wanted(block, data);)
        block = next_from(list, end, block);
    if (block)
        unlink_block(list, block);
    fl_unlock(FL_LOCK_GUARD_STOCK);
    return block;
}

/* In one pass, since tens of thousands may fail the test. */
static struct fl_guarded *take_all(struct list *list, test *wanted, const void *data)
{
    struct fl_guarded *taken = NULL, *block, *next;

    fl_lock(FL_LOCK_GUARD_STOCK);
    DL_FOREACH_SAFE (list->blocks, block, next) {
        if (!wanted || wanted(block, data)) {
            unlink_block(list, block);
            DL_APPEND(taken, block);
        }
    }
    fl_unlock(FL_LOCK_GUARD_STOCK);
    return taken;
}

static bool in_context(const struct fl_guarded *block, const void *context)
{
    return block->context == context;
}

static bool is_over_budget(void)
{
    return FL_LOAD(stock.extra) > (FL_LOAD(stock.share) ?: fl_options()->guard_budget);
}

/* Even with a larger share, since the driver's own needs cannot ask for the spares back. */
static bool too_many_spares(void)
{
    return stock.spare.count > MAX_SPARES || stock.spare.mapped_size > fl_options()->guard_budget ||
           is_over_budget();
}

static bool too_much_quarantined(void)
{
    return stock.quarantined.count > MAX_QUARANTINED ||
           stock.quarantined.slot_size > fl_options()->guard_quarantine;
}

/* Takes out the oldest if the list is over its limit. */
static struct fl_guarded *take_excess(struct list *list, bool (*over_limit)(void))
{
    struct fl_guarded *block;

    fl_lock(FL_LOCK_GUARD_STOCK);
    block = over_limit() ? list->blocks : NULL;
    if (block)
        unlink_block(list, block);
    fl_unlock(FL_LOCK_GUARD_STOCK);
    return block;
}

static void forget_spare(struct fl_guarded *spare)
{
    if (spare->arena)
        fl_arena_abandon(spare);
    FL_ADD(stock.extra, -spare->layout.mapped_size);
    free(spare);
}

static void drop_spare(struct fl_guarded *spare)
{
    if (spare->arena) {
        spare->driver->unmap(spare);
        fl_arena_leave(spare);
        spare->arena = NULL;
    }
    spare->driver->destroy(spare);
    forget_spare(spare);
}

static void drop_excess_spares(void)
{
    for (struct fl_guarded *spare; (spare = take_excess(&stock.spare, too_many_spares));)
        drop_spare(spare);
}

static void drop_addresses(struct fl_guarded *block)
{
    fl_arena_leave(block);
    free(block);
}

static void drain(struct list *list, test *wanted, const void *data,
                  void (*drop)(struct fl_guarded *block))
{
    struct fl_guarded *block, *next;

    DL_FOREACH_SAFE (take_all(list, wanted, data), block, next)
        drop(block);
}

/* One at a time, so that another thread whose allocation has failed finds some too. */
bool fl_stock_trim(void)
{
    struct fl_guarded *spare;
    bool any = false;

    for (; (spare = take(&stock.spare, OLDEST, NULL, NULL)); any = true)
        drop_spare(spare);
    return any;
}

void fl_stock_reuse(struct fl_guarded *block)
{
    FL_ADD(stock.extra, block->layout.size);
    put(&stock.spare, block);
    drop_excess_spares();
}

void fl_stock_retire(struct fl_guarded *block, bool keep)
{
    struct fl_guarded *spare = keep ? malloc(sizeof *spare) : NULL;

    block->driver->unmap(block);
    if (spare) {
        *spare = *block;
        spare->arena = NULL;
        FL_ADD(stock.extra, block->layout.size);
        put(&stock.spare, spare);
    } else {
        block->driver->destroy(block);
        FL_ADD(stock.extra, block->layout.size - block->layout.mapped_size);
    }
    put(&stock.quarantined, block);
    drop_excess_spares();
    while ((block = take_excess(&stock.quarantined, too_much_quarantined)))
        drop_addresses(block);
}

static void retire_for_good(struct fl_guarded *block)
{
    fl_stock_retire(block, false);
}

static bool can_hold(const struct fl_guarded *spare, const void *block)
{
    return fl_guarded_same_memory(spare, block);
}

static bool has_same_slack(const struct fl_guarded *spare, const void *data)
{
    const struct fl_block_layout *layout = &((const struct fl_guarded *)data)->layout;

    return can_hold(spare, data) && spare->layout.size == layout->size &&
           spare->layout.base - spare->layout.mapping == layout->base - layout->mapping;
}

/* A share of what would be free without guards, so it shrinks as the program grows. */
static void update_share(const struct fl_guarded *block)
{
    uint64_t percent = fl_options()->guard_share;
    uint64_t vacant = percent && block->driver->free_memory ? block->driver->free_memory(block) : 0;

    FL_STORE(stock.share, vacant ? (vacant + FL_LOAD(stock.extra)) / 100 * percent : 0);
}

/* Takes `size` from the budget, at the cost of spare memory if need be. */
static bool charge(uint64_t size)
{
    FL_ADD(stock.extra, size);
    drop_excess_spares();
    if (!is_over_budget())
        return true;
    FL_ADD(stock.extra, -size);
    return false;
}

static enum fl_supply get_memory(struct fl_guarded *block, struct fl_readiness *ready)
{
    uint64_t slack = block->layout.mapped_size - block->layout.size;
    /* A loop asks for what it has just freed, which is behind all that other code has left. */
    struct fl_guarded *spare = take(&stock.spare, LATEST, has_same_slack, block);

    *ready = (struct fl_readiness){.has_pattern = spare};
    spare = spare ? spare : take(&stock.spare, OLDEST, can_hold, block);
    if (spare) {
        block->physical = spare->physical;
        if (spare->arena) {
            ready->is_mapped = true;
            block->arena = spare->arena;
            block->layout.mapping = spare->layout.mapping;
            block->layout.base += spare->layout.mapping;
        }
        FL_ADD(stock.extra, -block->layout.size);
        free(spare);
        return FL_SUPPLIED;
    }
    update_share(block);
    if (!charge(slack))
        return FL_OVER_BUDGET;
    if (block->driver->create(block) == 0)
        return FL_SUPPLIED;
    FL_ADD(stock.extra, -slack);
    return FL_REFUSED;
}

static bool get_addresses(struct fl_guarded *block)
{
    if (fl_arena_enter(block))
        return true;
    /* Perhaps the quarantine has them all, and the ordinary allocation will need some too. */
    drain(&stock.quarantined, NULL, NULL, drop_addresses);
    return false;
}

void fl_stock_each(const void *context, void (*visit)(const struct fl_guarded *block, void *data),
                   void *data)
{
    fl_lock(FL_LOCK_GUARD_STOCK);
    for (const struct fl_guarded *block = stock.live.blocks; block; block = block->next)
        if (!context || in_context(block, context))
            visit(block, data);
    fl_unlock(FL_LOCK_GUARD_STOCK);
}

static bool of_driver(const struct fl_guarded *block, const void *driver)
{
    return block->driver == driver;
}

static void forget_addresses(struct fl_guarded *block)
{
    fl_arena_abandon(block);
    free(block);
}

static void forget_block(struct fl_guarded *block)
{
    FL_ADD(stock.extra, block->layout.size - block->layout.mapped_size);
    forget_addresses(block);
}

void fl_stock_forget(const struct fl_guard_driver *driver)
{
    drain(&stock.live, of_driver, driver, forget_block);
    drain(&stock.lingering, of_driver, driver, forget_block);
    drain(&stock.spare, of_driver, driver, forget_spare);
    drain(&stock.quarantined, of_driver, driver, forget_addresses);
}

enum fl_supply fl_stock_provide(struct fl_guarded *block, struct fl_readiness *ready)
{
    enum fl_supply supply = get_memory(block, ready);

    if (supply != FL_SUPPLIED) {
        free(block);
        return supply;
    }
    if (!ready->is_mapped && !get_addresses(block)) {
        FL_ADD(stock.extra, block->layout.size);
        drop_spare(block);
        return FL_REFUSED;
    }
    put(&stock.live, block);
    return FL_SUPPLIED;
}

void fl_stock_withdraw(struct fl_guarded *block)
{
    fl_lock(FL_LOCK_GUARD_STOCK);
    unlink_block(&stock.live, block);
    fl_unlock(FL_LOCK_GUARD_STOCK);
}

struct fl_guarded *fl_stock_withdraw_all(const void *context)
{
    fl_lock(FL_LOCK_GUARD_STOCK);
    for (struct fl_guarded *block = stock.live.blocks; block; block = block->next)
        if (block->pool && in_context(block, context))
            block->context = NULL;
    fl_unlock(FL_LOCK_GUARD_STOCK);
    return take_all(&stock.live, in_context, context);
}

void fl_stock_linger(struct fl_guarded *block)
{
    put(&stock.lingering, block);
}

struct fl_guarded *fl_stock_lingerer(const void *context)
{
    return take(&stock.lingering, OLDEST, context ? in_context : NULL, context);
}

uint64_t fl_stock_lingering_size(void)
{
    uint64_t size;

    fl_lock(FL_LOCK_GUARD_STOCK);
    size = stock.lingering.mapped_size;
    fl_unlock(FL_LOCK_GUARD_STOCK);
    return size;
}

void fl_stock_clear(const void *context, bool with_quarantine)
{
    drain(&stock.lingering, in_context, context, retire_for_good);
    drain(&stock.spare, in_context, context, drop_spare);
    if (with_quarantine)
        drain(&stock.quarantined, in_context, context, drop_addresses);
}
