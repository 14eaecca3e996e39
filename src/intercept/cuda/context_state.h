/* Each CUDA context's way from health to a report. A state only moves forward, and any thread may
 * move it. Entries are never freed, so the list is walked without a lock.
 */
#ifndef FL_INTERCEPT_CUDA_CONTEXT_STATE_H
#define FL_INTERCEPT_CUDA_CONTEXT_STATE_H

#include "intercept/cuda/driver.h"

enum fl_context_state {
    FL_CONTEXT_UNUSED, /* the entry is free for the next context */
    FL_CONTEXT_LIVE,
    FL_CONTEXT_SIGNALLED, /* libcuda has noticed a fault, but no call has returned it yet */
    FL_CONTEXT_DEAD, /* a call on it has returned a sticky error, and one thread is reporting */
    FL_CONTEXT_REPORTED,
};

/* The core dump that exact mode has found or set up when a context was made. */
enum fl_dump {
    FL_DUMP_NONE,   /* exact mode is off */
    FL_DUMP_OURS,   /* the layer's core dump; see dump_file.h */
    FL_DUMP_THEIRS, /* whatever the program or its user has set up */
};

#define FL_MAX_PCS 8

/* A copy of what libcuda has read of the multiprocessors' error states. */
struct fl_sm_errors {
    bool present;             /* a warp has stopped; without a dump, a page fault stops none */
    bool page_fault;          /* the reply said that a kernel had one, but not where */
    uint32_t warp_error;      /* one of RM_WARP_*, or 0 for a trap, which an assertion is too */
    uint64_t address;         /* of a wild access that landed in the window of shared memory */
    uint64_t pcs[FL_MAX_PCS]; /* of the distinct instructions that failed */
    size_t pc_count;
};

struct fl_cuda_context {
    struct fl_cuda_context *next;
    enum fl_context_state state;
    enum fl_dump dump;
    int device;

    /* These three change under FL_LOCK_CONTEXTS. */
    CUcontext handle;    /* NULL once it has ended */
    unsigned teardowns;  /* calls under way that may end it */
    uint64_t healthy_at; /* when libcuda last said so */

    struct fl_sm_errors errors; /* under FL_LOCK_DEVICES */

    /* These are set before the state becomes FL_CONTEXT_REPORTED. */
    uint64_t died_at;
    int driver_result, program_result; /* they differ for an assertion under the layer's dump */
};

struct fl_cuda_context *fl_context_first(void);

#define FL_EACH_CONTEXT(context) \
    for (struct fl_cuda_context *context = fl_context_first(); context; context = context->next)

static inline enum fl_context_state fl_context_state(const struct fl_cuda_context *context)
{
    return FL_ACQUIRE(context->state);
}

/* NULL if the layer has not seen it made. */
struct fl_cuda_context *fl_context_find(CUcontext handle);

/* Gives the entry that it already has, or a live one. NULL if memory ran out. */
struct fl_cuda_context *fl_context_add(CUcontext handle, int device, enum fl_dump dump);

/* A dead context's entry stays, since its error may outlive it. */
void fl_context_remove(struct fl_cuda_context *context);

/* Moves it on to a later state. False if it has already got there, or further. */
bool fl_context_advance(struct fl_cuda_context *context, enum fl_context_state state);

/* Set for good at the first sign of a fault or a dump, so that a healthy call reads one word. */
extern bool fl_context_any_fault;

/* A core dump stops every context of the process, and only later shows whose fault it is about. */
void fl_dump_begins(void);
void fl_dump_ends(void);
bool fl_dump_is_under_way(void);
bool fl_dump_is_this_threads(void);

/* Asks libcuda for a context's sticky error, without waiting for its work. 0 if it has none. */
int fl_context_error(struct fl_cuda_context *context);

/* Around a call that may end a context. Between the two, libcuda is not asked about it. */
void fl_context_teardown_begins(struct fl_cuda_context *context);
void fl_context_teardown_ends(struct fl_cuda_context *context, bool ended);

#endif
