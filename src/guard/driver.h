/* What guard mode needs of a platform's virtual memory. It calls these without its own lock, from
 * any thread. Those that return an int give the driver's result.
 */
#ifndef FL_GUARD_DRIVER_H
#define FL_GUARD_DRIVER_H

#include "track/op.h"

/*     | guard | slack  block  slack | guard |
 *     ^ slot                                  each guard is one granule, and never mapped
 *             ^ mapping
 */
struct fl_block_layout {
    uint64_t base, size;
    uint64_t mapping, mapped_size;
    uint64_t granule;
};

struct fl_guarded {
    struct fl_guarded *prev, *next;
    const struct fl_guard_driver *driver;
    void *context; /* NULL once a pool's block has outlived it */
    void *device;  /* the platform's own handle or number */
    uint64_t pool; /* that it stands in for, or 0 */
    uint64_t physical;
    bool overrun; /* and that has been logged */
    bool raced;   /* only work that is a stream race may still use it */
    struct fl_arena *arena;
    struct fl_block_layout layout;
    struct fl_slot range; /* as the tracker last had it, since a check may come after its end */
};

/* Whether one could use the other's physical memory. */
static inline bool fl_guarded_same_memory(const struct fl_guarded *a, const struct fl_guarded *b)
{
    return a->context == b->context && a->device == b->device &&
           a->layout.mapped_size == b->layout.mapped_size;
}

#define FL_GUARD_BUSY (-1)

/* The block that serves a range, which it remembers. The range must be ending or pinned. */
static inline struct fl_guarded *fl_guarded_of(const struct fl_slot *range)
{
    struct fl_guarded *block = (struct fl_guarded *)range->guard_block;

    block->range = *range;
    return block;
}

struct fl_guard_driver {
    uint64_t alignment;  /* what an ordinary allocation promises */
    uint64_t arena_size; /* the largest reservation that blocks may share */

    /* The name of a function that guards need and the driver does not have; or NULL. */
    const char *(*lacks)(void);

    /* For a block of its size; 0 if the device has no virtual memory. */
    uint64_t (*granule)(const struct fl_guarded *block);

    int (*reserve)(const struct fl_guarded *block, uint64_t size, uint64_t *base);
    void (*unreserve)(const struct fl_guarded *block, uint64_t base, uint64_t size);
    int (*create)(struct fl_guarded *block);
    void (*destroy)(const struct fl_guarded *block);
    int (*map)(const struct fl_guarded *block); /* with access for all that should have it */
    void (*unmap)(const struct fl_guarded *block);

    /* Reads into `bytes`, or if that is NULL fills with `value`. Waits for nothing but itself. */
    int (*transfer)(const struct fl_guarded *block, uint64_t address, uint8_t value, void *bytes,
                    size_t size);

    /* Waits as a free with these flags would; FL_GUARD_BUSY if work may still use the block. */
    int (*wait)(const struct fl_guarded *block, const struct fl_op *op, uint16_t flags);

    /* The device's free memory. NULL, or 0, if the driver does not tell. */
    uint64_t (*free_memory)(const struct fl_guarded *block);

    /* Where there are ordered frees: a mark at the present end of the operation's queue, which is
     * in `context`. None of them waits.
     */
    int (*mark)(const struct fl_op *op, void *context, void **mark);
    enum fl_answer (*passed)(void *mark);
    void (*drop_mark)(void *mark);

    /* Also there: gives a block that is already mapped to the peers that should have it. */
    int (*admit)(const struct fl_guarded *block);
};

#endif
