#include "guard/guard.h"

#include "guard/deferred.h"
#include "guard/red_zone.h"
#include "guard/slack.h"
#include "process/log.h"
#include "track/allocate.h"
#include "track/findings.h"
#include "track/live.h"
#include "track/lock.h"
#include "writer/writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

#define MAX_LINGERING FL_GIB
#define TENSOR_ALIGNMENT 16 /* the widest load of a GPU, which is all that kernels assume */

static uint64_t candidates FL_PER_PROCESS;

/* With addresses that count from the start of the mapping. */
static bool lay_out(struct fl_guarded *block, const struct fl_guard_request *request)
{
    struct fl_block_layout *layout = &block->layout;
    uint64_t usual =
        request->is_tensor && fl_options()->deep ? TENSOR_ALIGNMENT : block->driver->alignment;
    uint64_t alignment = fl_max(fl_options()->guard_align ?: usual, request->alignment);

    layout->granule = layout->size < UINT64_MAX / 4 ? block->driver->granule(block) : 0;
    if (!layout->granule || (layout->granule & (layout->granule - 1)) ||
        alignment > layout->granule)
        return false;
    layout->mapped_size = fl_round_up(layout->size, layout->granule);
    if (fl_options()->guard_side == FL_GUARD_END)
        layout->base = fl_round_down(layout->mapped_size - layout->size, alignment);
    return true;
}

static bool track(struct fl_op *op, struct fl_memory *memory, const struct fl_guarded *block)
{
    struct fl_memory placed = *memory;

    placed.base = block->layout.base;
    if (!fl_track_guarded(op, &placed, block, block->layout.granule))
        return false;
    *memory = placed;
    return true;
}

static enum fl_supply serve(struct fl_op *op, struct fl_memory *range,
                            const struct fl_guard_request *request)
{
    struct fl_guarded *block = malloc(sizeof *block);
    enum fl_supply supply;
    struct fl_readiness ready;

    if (!block)
        return FL_REFUSED;
    *block = (struct fl_guarded){.driver = request->driver,
                                 .context = request->context ?: (void *)range->context,
                                 .device = request->device,
                                 .pool = range->pool,
                                 .layout.size = range->size};
    if (!lay_out(block, request)) {
        free(block);
        return FL_REFUSED;
    }
    supply = fl_stock_provide(block, &ready);
    if (supply != FL_SUPPLIED)
        return supply;
    if ((ready.is_mapped ? block->driver->admit : block->driver->map)(block) == 0 &&
        (ready.has_pattern || fl_slack_fill(block)) && track(op, range, block))
        return FL_SUPPLIED;
    fl_stock_withdraw(block);
    fl_stock_retire(block, false);
    return FL_REFUSED;
}

/* At each free that waits, so that they cannot pile up for longer than the work runs. */
static void retry_lingering(struct fl_op *op, const void *context)
{
    struct fl_guarded *block;

    while ((block = fl_stock_lingerer(context))) {
        if (block->driver->wait(block, op, FL_RANGE_DEFERRED) != 0) {
            fl_stock_linger(block);
            return;
        }
        fl_stock_retire(block, fl_slack_check(op, block));
    }
}

/* An allocation must not wait, since a kernel may run for ever. So the oldest raced blocks go, and
 * their race, which has been reported, may now fault.
 */
static void limit_lingering(struct fl_op *op, const void *context)
{
    struct fl_guarded *block;

    while (fl_stock_lingering_size() > MAX_LINGERING && (block = fl_stock_lingerer(context))) {
        if (!block->raced) {
            fl_stock_linger(block);
            return;
        }
        fl_stock_retire(block, fl_slack_check(op, block));
    }
}

/* Memory that the program has freed may not be back yet. */
static enum fl_supply serve_beside_frees(struct fl_op *op, struct fl_memory *range,
                                         const struct fl_guard_request *request)
{
    enum fl_supply supply;

    fl_deferred_collect(op);
    if (request->context)
        limit_lingering(op, request->context);
    supply = serve(op, range, request);
    if (supply == FL_REFUSED && request->context && fl_guard_make_room(op))
        supply = serve(op, range, request);
    return supply;
}

bool fl_guard_make_room(struct fl_op *op)
{
    bool unmapped = fl_deferred_drain(op);

    return fl_stock_trim() || unmapped;
}

/* Plain guard mode takes what fits, and only counts the rest. */
static void warn_of_budget(void)
{
    static bool warned FL_PER_PROCESS;

    if ((fl_options()->guard_pools || fl_options()->guard_share) &&
        !__atomic_exchange_n(&warned, true, __ATOMIC_RELAXED))
        fl_log(FL_LOG_WARN,
               "guard mode's budget ran out after %" PRIu64
               " allocations, so some have no guard: raise %s, or choose "
               "allocations with FAULTLINE_GUARD_MIN or FAULTLINE_GUARD_SAMPLE",
               FL_LOAD(fl_writer_view().header->guarded),
               fl_options()->guard_share ? "FAULTLINE_GUARD_SHARE" : "FAULTLINE_GUARD_BUDGET");
}

/* Or else a clean run would seem to prove something. */
static void warn_if_none(const char *reason, const char *name)
{
    static bool warned FL_PER_PROCESS;
    struct fl_record record = fl_writer_view();

    if (!FL_LOAD(record.header->guarded) && !FL_LOAD(fl_record_tail(&record)->guarded_segments) &&
        !__atomic_exchange_n(&warned, true, __ATOMIC_RELAXED))
        fl_log(FL_LOG_WARN, "guard mode is on, but has guarded nothing: %s%s", reason, name);
}

static void count(const struct fl_guard_request *request, enum fl_guard_outcome outcome)
{
    if (outcome == FL_GUARD_SERVED || !request->has_cache)
        fl_writer_count_guard(outcome);
}

bool fl_guard_allocate(struct fl_op *op, struct fl_memory *range,
                       const struct fl_guard_request *request)
{
    const struct fl_options *options = fl_options();
    enum fl_supply supply;
    bool served;

    if (!range->size || !(range->context || request->context))
        return false;
    if (range->size < options->guard_min || range->size > options->guard_max ||
        FL_ADD(candidates, 1) % options->guard_sample) {
        count(request, FL_GUARD_SKIPPED);
        return false;
    }
    supply = request->impossible ? FL_REFUSED : serve_beside_frees(op, range, request);
    served = supply == FL_SUPPLIED;
    if (supply == FL_OVER_BUDGET)
        warn_of_budget();
    count(request, !served               ? FL_GUARD_FELL_BACK
                   : request->is_segment ? FL_GUARD_SEGMENT
                                         : FL_GUARD_SERVED);
    if (!served && request->driver->lacks())
        warn_if_none("the driver lacks ", request->driver->lacks());
    return served;
}

void fl_guard_finish(void)
{
    struct fl_record record = fl_writer_view();
    const struct fl_header *header = record.header;

    if (FL_LOAD(header->guard_fallbacks))
        warn_if_none("the driver refused virtual memory, FAULTLINE_GUARD_BUDGET is too small, or "
                     "each allocation came during a capture",
                     "");
    else if (FL_LOAD(header->guard_skipped))
        warn_if_none("FAULTLINE_GUARD_MIN and FAULTLINE_GUARD_MAX left every allocation out", "");
    else if (fl_guard_is_on() && fl_record_head(&record, FL_LIST_USAGE))
        warn_if_none("the program made no plain device allocation, and other kinds get no guards",
                     "");
}

int fl_guard_free(struct fl_op *op, const struct fl_release *release)
{
    struct fl_guarded *block = fl_guarded_of(&release->before);
    int result = block->driver->wait(block, op, release->flags);

    if (result != 0 && result != FL_GUARD_BUSY)
        return result;
    retry_lingering(op, block->context);
    fl_stock_withdraw(block);
    if (result == FL_GUARD_BUSY)
        fl_stock_linger(block);
    else
        fl_stock_retire(block, fl_slack_check(op, block));
    return 0;
}

void fl_guard_free_raced(const struct fl_release *release)
{
    struct fl_guarded *block = fl_guarded_of(&release->before);

    fl_stock_withdraw(block);
    fl_stock_linger(block);
}

bool fl_guard_find(uint64_t address, struct fl_slot *range)
{
    return fl_guard_is_on() && fl_live_copy(address, range) && (range->flags & FL_RANGE_GUARDED);
}

void fl_guard_set_synchronous(uint64_t address, bool on)
{
    struct fl_slot *range;

    fl_track_lock();
    range = fl_live_find(address);
    if (range)
        range->synchronous = on;
    fl_track_unlock();
}

bool fl_guard_note_export(struct fl_op *op, uint64_t address, int result)
{
    struct fl_stored_finding finding = {
        .type = FL_FINDING_GUARD_IPC, .address = address, .result = result};

    if (!fl_guard_find(address, &finding.earlier))
        return false;
    fl_track_finding(op, &finding);
    return true;
}

void fl_guard_context_ends(struct fl_op *op, const void *context, bool for_good)
{
    struct fl_guarded *block, *next;

    fl_deferred_context_ends(context);
    fl_red_zones_forget(op->platform->id, context);
    DL_FOREACH_SAFE (fl_stock_withdraw_all(context), block, next) {
        struct fl_release release = {.address = block->layout.base,
                                     .kinds = FL_KIND(DEVICE),
                                     .flags = FL_RANGE_WITH_CONTEXT | FL_RANGE_WAITED};
        struct fl_op ending = *op;

        fl_track_release_begin(&ending, &release);
        fl_stock_retire(block, false);
        fl_track_release_end(&ending, &release, 0);
    }
    fl_stock_clear(context, for_good);
}
