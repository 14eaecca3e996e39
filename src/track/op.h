/* One intercepted call, and what the tracker needs of its platform, in no vendor's terms.
 * An operation belongs to the calling thread.
 */
#ifndef FL_TRACK_OP_H
#define FL_TRACK_OP_H

#include "record/clocks.h"
#include "record/platform.h"

enum fl_answer {
    FL_UNSURE,
    FL_YES,
    FL_NO
};

/* Memory that a call has made, as a vendor describes it to the tracker. */
struct fl_memory {
    uint64_t base, size;
    uint64_t context;
    uint64_t pool;     /* of pool memory */
    uint64_t ipc_key;  /* of an import: the same as its exporter's */
    uint32_t resident; /* a mask of the devices on which it starts resident */
    int16_t device;    /* or FAULTLINE_NO_DEVICE */
    uint8_t kind;      /* enum faultline_kind */
};

enum fl_pinned_use {
    FL_PINNED_SAMPLES,
    FL_PINNED_INDICES,
    FL_PINNED_USE_COUNT
};

struct fl_op;

/* What the tracker asks of a platform's driver. It calls these without its lock. */
struct fl_driver_calls {
    const struct fl_platform *platform;

    /* Whether the driver has memory at an address. */
    enum fl_answer (*holds)(const struct fl_op *op, uint64_t address);

    /* What the address and size of a mapping must be multiples of. */
    uint64_t (*granule)(const struct fl_op *op, int device);

    /* Frees an allocation or reservation that the program never got. */
    void (*discard)(const struct fl_op *op, const struct fl_memory *memory);

    /* For track/readback.h. The first gives the same memory at each call for one use, which copies
     * in that context can write without a wait; or NULL. The second puts such a copy on a queue.
     */
    void *(*pinned_buffer)(uint64_t context, enum fl_pinned_use use, size_t size);
    int (*read_later)(uint64_t queue, void *to, uint64_t from, size_t size);

    /* For track/traps.h: whether the host's accesses will be caught. May be NULL. */
    bool (*watch_host)(void);
};

struct fl_op {
    const struct fl_platform *platform;
    const struct fl_driver_calls *driver;
    const void *caller;  /* the return address into the program */
    struct fl_site site; /* the time and stack are filled in when first needed */
    uint64_t context, stream;

    /* What a memory call was about, for the trace log and the history of failures. */
    bool is_memory;
    bool is_pooled; /* a framework may make such a call for every tensor */
    uint8_t kind;
    uint64_t address, size;

    bool has_findings; /* new ones, to be announced when the call ends */
    uint64_t launch;   /* its entry in the work ring, or 0 */
    bool waited;       /* for some of the GPU's work */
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

/* For the end of a memory call that failed: keeps it, in case a fault follows from it. */
void fl_op_failed(struct fl_op *op, int result);

#endif
