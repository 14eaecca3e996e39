/* One intercepted call, and what the tracker needs of its platform, in no vendor's terms.
 * An operation belongs to the calling thread.
 */
#ifndef FL_TRACK_OP_H
#define FL_TRACK_OP_H

#include "record/format.h"

enum fl_answer {
    FL_UNSURE,
    FL_YES,
    FL_NO
};

struct fl_op;

/* The tracker calls these without its lock. */
struct fl_platform {
    uint8_t id; /* enum faultline_platform */

    /* The driver rejects misuse, so a success where we expected none means that our view is stale.
     * Otherwise only asking it can tell.
     */
    bool strict;

    int invalid;    /* the driver's code for a bad argument */
    int full;       /* and for a device that is out of memory */
    int double_map; /* ours for a double map */

    /* Whether the driver has memory at an address. */
    enum fl_answer (*holds)(const struct fl_op *op, uint64_t address);

    /* What the address and size of a mapping must be multiples of. */
    uint64_t (*granule)(const struct fl_op *op, int device);

    /* Frees an allocation or reservation that the program never got. */
    void (*discard)(const struct fl_op *op, const struct fl_range *range);
};

struct fl_op {
    const struct fl_platform *platform;
    const void *caller;  /* the return address into the program */
    struct fl_site site; /* the time and stack are filled in when first needed */
    uint64_t context, stream;

    /* What a memory call was about, for the trace log and the history of failures. */
    bool is_memory;
    uint8_t kind;
    uint64_t address, size;
};

/* Captures the stack, so call it before taking a lock. */
const struct fl_site *fl_op_site(struct fl_op *op);

static inline void fl_op_about(struct fl_op *op, unsigned kind, uint64_t address, uint64_t size)
{
    op->is_memory = true;
    op->kind = (uint8_t)kind;
    op->address = address;
    op->size = size;
}

/* For the end of a memory call: logs it, and keeps it in the history if it failed. */
void fl_op_finish(struct fl_op *op, int result);

#endif
