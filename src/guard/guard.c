#include "guard/guard.h"

#include "guard/slack.h"
#include "record/writer.h"
#include "track/allocate.h"
#include "track/findings.h"
#include "track/lock.h"
#include "track/ranges.h"

#include <pthread.h>
#include <stdlib.h>
#include <utlist.h>

#define MAX_SPARES 256
#define MAX_QUARANTINED 65536 /* each is a reservation that the driver must keep track of */

/* Oldest first. */
struct list {
    struct fl_guarded *blocks;
    size_t count;
};

static struct {
    pthread_mutex_t lock; /* over the lists and sums; never held together with the tracker's */
    struct list live;
    struct list lingering;   /* freed, and still mapped for work that may be running */
    struct list quarantined; /* only addresses */
    struct list spare;       /* only physical memory, with the pattern of its last block's slack */
    uint64_t extra;          /* device memory beyond what the program holds */
    uint64_t quarantined_size;
    uint64_t candidates;
} guard FL_PER_PROCESS;

static uint64_t reserved_size(const struct fl_block_layout *layout)
{
    return layout->mapped_size + 2 * layout->granule;
}

static void put(struct list *list, struct fl_guarded *block)
{
    pthread_mutex_lock(&guard.lock);
    DL_APPEND(list->blocks, block);
    list->count++;
    guard.quarantined_size += list == &guard.quarantined ? reserved_size(&block->layout) : 0;
    pthread_mutex_unlock(&guard.lock);
}

typedef bool test(const struct fl_guarded *block, const void *data);

static void unlink_block(struct list *list, struct fl_guarded *block)
{
    DL_DELETE(list->blocks, block);
    list->count--;
    guard.quarantined_size -= list == &guard.quarantined ? reserved_size(&block->layout) : 0;
}

/* Takes out the oldest that passes a test, or with NULL the oldest. */
static struct fl_guarded *take(struct list *list, test *wanted, const void *data)
{
    struct fl_guarded *block;

    pthread_mutex_lock(&guard.lock);
    for (block = list->blocks; block && wanted && !wanted(block, data);)
        block = block->next;
    if (block)
        unlink_block(list, block);
    pthread_mutex_unlock(&guard.lock);
    return block;
}

static bool in_context(const struct fl_guarded *block, const void *context)
{
    return block->context == context;
}

static bool over_limit(const struct fl_guarded *block FL_UNUSED, const void *list)
{
    if (list == &guard.spare)
        return guard.spare.count > MAX_SPARES || FL_LOAD(guard.extra) > fl_options()->guard_budget;
    return guard.quarantined.count > MAX_QUARANTINED ||
           guard.quarantined_size > fl_options()->guard_quarantine;
}

static void drop_spare(struct fl_guarded *spare)
{
    spare->driver->destroy(spare);
    FL_ADD(guard.extra, -spare->layout.mapped_size);
    free(spare);
}

static void drop_addresses(struct fl_guarded *block)
{
    block->driver->unreserve(block, block->layout.mapping - block->layout.granule,
                             reserved_size(&block->layout));
    free(block);
}

static bool drain(struct list *list, test *wanted, const void *data,
                  void (*drop)(struct fl_guarded *block))
{
    struct fl_guarded *block;
    bool any = false;

    for (; (block = take(list, wanted, data)); any = true)
        drop(block);
    return any;
}

bool fl_guard_trim(void)
{
    return drain(&guard.spare, NULL, NULL, drop_spare);
}

/* Unmaps a block and quarantines its addresses. Creating physical memory is slow, so with `keep` it
 * stays for a later block.
 */
static void retire(struct fl_guarded *block, bool keep)
{
    struct fl_guarded *spare = keep ? malloc(sizeof *spare) : NULL;

    block->driver->unmap(block);
    if (spare) {
        *spare = *block;
        FL_ADD(guard.extra, block->layout.size);
        put(&guard.spare, spare);
    } else {
        block->driver->destroy(block);
        FL_ADD(guard.extra, block->layout.size - block->layout.mapped_size);
    }
    put(&guard.quarantined, block);
    drain(&guard.spare, over_limit, &guard.spare, drop_spare);
    drain(&guard.quarantined, over_limit, &guard.quarantined, drop_addresses);
}

static void retire_for_good(struct fl_guarded *block)
{
    retire(block, false);
}

static bool can_hold(const struct fl_guarded *spare, const void *data)
{
    const struct fl_guarded *block = data;

    return spare->context == block->context && spare->device == block->device &&
           spare->layout.mapped_size == block->layout.mapped_size;
}

static bool has_same_slack(const struct fl_guarded *spare, const void *data)
{
    const struct fl_block_layout *layout = &((const struct fl_guarded *)data)->layout;

    return can_hold(spare, data) && spare->layout.size == layout->size &&
           spare->layout.base - spare->layout.mapping == layout->base - layout->mapping;
}

/* Takes `size` from the budget, at the cost of spare memory if need be. */
static bool charge(uint64_t size)
{
    struct fl_guarded *spare;

    FL_ADD(guard.extra, size);
    while (FL_LOAD(guard.extra) > fl_options()->guard_budget &&
           (spare = take(&guard.spare, NULL, NULL)))
        drop_spare(spare);
    if (FL_LOAD(guard.extra) <= fl_options()->guard_budget)
        return true;
    FL_ADD(guard.extra, -size);
    return false;
}

static bool get_memory(struct fl_guarded *block, bool *patterned)
{
    uint64_t slack = block->layout.mapped_size - block->layout.size;
    struct fl_guarded *spare = take(&guard.spare, has_same_slack, block);

    *patterned = spare;
    spare = spare ? spare : take(&guard.spare, can_hold, block);
    if (spare) {
        block->physical = spare->physical;
        FL_ADD(guard.extra, -block->layout.size);
        free(spare);
        return true;
    }
    if (!charge(slack))
        return false;
    if (block->driver->create(block) == 0)
        return true;
    FL_ADD(guard.extra, -slack);
    return false;
}

/* With addresses that count from the start of the mapping. */
static bool lay_out(struct fl_guarded *block, uint64_t wanted_alignment)
{
    struct fl_block_layout *layout = &block->layout;
    uint64_t alignment =
        fl_options()->guard_align ? fl_options()->guard_align : block->driver->alignment;

    alignment = fl_max(alignment, wanted_alignment);
    layout->granule = layout->size < UINT64_MAX / 4 ? block->driver->granule(block) : 0;
    if (!layout->granule || (layout->granule & (layout->granule - 1)) ||
        alignment > layout->granule)
        return false;
    layout->mapped_size = fl_round_up(layout->size, layout->granule);
    if (fl_options()->guard_side == FL_GUARD_END)
        layout->base = fl_round_down(layout->mapped_size - layout->size, alignment);
    return true;
}

static bool get_addresses(struct fl_guarded *block)
{
    struct fl_block_layout *layout = &block->layout;
    uint64_t start;

    if (block->driver->reserve(block, reserved_size(layout), &start) != 0) {
        /* Perhaps the quarantine has them all, and the ordinary allocation will need some too. */
        drain(&guard.quarantined, NULL, NULL, drop_addresses);
        return false;
    }
    layout->mapping = start + layout->granule;
    layout->base += layout->mapping;
    return true;
}

static bool track(struct fl_op *op, struct fl_range *range, const struct fl_guarded *block)
{
    struct fl_range guarded = *range;

    guarded.base = block->layout.base;
    guarded.handle = (uintptr_t)block;
    guarded.flags |= FL_RANGE_GUARDED;
    guarded.guard_shift = (uint8_t)__builtin_ctzll(block->layout.granule);
    if (!fl_track_own(op, &guarded))
        return false;
    *range = guarded;
    return true;
}

static bool serve(struct fl_op *op, struct fl_range *range, const struct fl_guard_request *request)
{
    struct fl_guarded *block = malloc(sizeof *block);
    bool patterned;

    if (!block)
        return false;
    *block = (struct fl_guarded){.driver = request->driver,
                                 .context = (void *)range->context,
                                 .device = request->device,
                                 .layout.size = range->size};
    if (!lay_out(block, request->alignment) || !get_memory(block, &patterned)) {
        free(block);
        return false;
    }
    if (!get_addresses(block)) {
        FL_ADD(guard.extra, block->layout.size);
        drop_spare(block);
        return false;
    }
    /* Listed before it is mapped, so that a peer who is let in meanwhile finds it one way or other.
     */
    put(&guard.live, block);
    if (block->driver->map(block) == 0 && (patterned || fl_slack_fill(block)) &&
        track(op, range, block))
        return true;
    pthread_mutex_lock(&guard.lock);
    unlink_block(&guard.live, block);
    pthread_mutex_unlock(&guard.lock);
    retire_for_good(block);
    return false;
}

bool fl_guard_allocate(struct fl_op *op, struct fl_range *range,
                       const struct fl_guard_request *request)
{
    const struct fl_options *options = fl_options();
    bool served;

    if (!range->size || !range->context)
        return false;
    if (range->size < options->guard_min || range->size > options->guard_max ||
        FL_ADD(guard.candidates, 1) % options->guard_sample) {
        FL_ADD(fl_header->guard_skipped, 1);
        return false;
    }
    served = !request->impossible && serve(op, range, request);
    FL_ADD(*(served ? &fl_header->guarded : &fl_header->guard_fallbacks), 1);
    return served;
}

/* At each free, so that they cannot pile up for longer than the work runs. */
static void retry_lingering(struct fl_op *op, const void *context)
{
    struct fl_guarded *block;

    while (FL_LOAD(guard.lingering.count) &&
           (block = take(&guard.lingering, in_context, context))) {
        if (block->driver->wait(block, op, FL_RANGE_DEFERRED) != 0) {
            put(&guard.lingering, block);
            return;
        }
        retire_for_good(block);
    }
}

int fl_guard_free(struct fl_op *op, const struct fl_release *release)
{
    struct fl_guarded *block = (struct fl_guarded *)release->before.handle;
    int result = block->driver->wait(block, op, release->flags);

    if (result != 0 && result != FL_GUARD_BUSY)
        return result;
    retry_lingering(op, block->context);
    pthread_mutex_lock(&guard.lock);
    unlink_block(&guard.live, block);
    pthread_mutex_unlock(&guard.lock);
    if (result == FL_GUARD_BUSY)
        put(&guard.lingering, block);
    else
        retire(block, fl_slack_check(op, block, &release->before));
    return 0;
}

bool fl_guard_find(uint64_t address, struct fl_range *range)
{
    const struct fl_range *found;
    bool guarded;
    int *token;

    if (!fl_guard_is_on())
        return false;
    token = fl_track_read_lock();
    found = fl_ranges_find(address);
    guarded = found && (found->flags & FL_RANGE_GUARDED);
    if (guarded)
        *range = *found;
    fl_track_read_unlock(token);
    return guarded;
}

bool fl_guard_note_export(struct fl_op *op, uint64_t address, int result)
{
    struct fl_finding finding = {
        .type = FL_FINDING_GUARD_IPC, .address = address, .result = result};

    if (!fl_guard_find(address, &finding.earlier))
        return false;
    fl_track_finding(op, &finding);
    return true;
}

void fl_guard_each(const void *context, void (*visit)(const struct fl_guarded *block, void *data),
                   void *data)
{
    pthread_mutex_lock(&guard.lock);
    for (const struct fl_guarded *block = guard.live.blocks; block; block = block->next)
        if (in_context(block, context))
            visit(block, data);
    pthread_mutex_unlock(&guard.lock);
}

void fl_guard_context_ends(struct fl_op *op, const void *context, bool for_good)
{
    struct fl_guarded *block;

    while ((block = take(&guard.live, in_context, context))) {
        struct fl_release release = {.address = block->layout.base,
                                     .kinds = FL_KIND(DEVICE),
                                     .flags = FL_RANGE_WITH_CONTEXT | FL_RANGE_WAITED};
        struct fl_op ending = *op;

        fl_track_release_begin(&ending, &release);
        retire_for_good(block);
        fl_track_release_end(&ending, &release, 0);
    }
    drain(&guard.lingering, in_context, context, retire_for_good);
    drain(&guard.spare, in_context, context, drop_spare);
    if (for_good)
        drain(&guard.quarantined, in_context, context, drop_addresses);
}

static bool of_driver(const struct fl_guarded *block, const void *driver)
{
    return block->driver == driver;
}

void fl_guard_forget(const struct fl_guard_driver *driver)
{
    struct list *lists[] = {&guard.live, &guard.lingering, &guard.spare, &guard.quarantined};

    for (size_t i = 0; i < FL_COUNT(lists); i++) {
        for (struct fl_guarded *block; (block = take(lists[i], of_driver, driver)); free(block))
            if (lists[i] != &guard.quarantined)
                FL_ADD(guard.extra, (lists[i] == &guard.spare ? 0 : block->layout.size) -
                                        block->layout.mapped_size);
    }
}
