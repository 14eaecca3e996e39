/* The arguments of launches. They are the program's data, so they stay in private memory: in a ring
 * for launches that run, and in a copy of its own for each node of a graph. All are thread-safe.
 */
#ifndef FL_TRACK_ARGUMENTS_H
#define FL_TRACK_ARGUMENTS_H

#include "record/format.h"
#include "track/signature.h"

/* Arguments as a call has them. With neither `values` nor `packed` they are unknown. */
struct fl_arguments {
    /* Without one, `packed` is a list of pointers, such as a copy's destination and source. */
    const struct fl_signature *signature;
    void *const *values; /* a pointer to each parameter */
    const void *packed;  /* or else all of them, laid out as the signature says */
    size_t packed_size;
    union {
        uint64_t reach;  /* of a copy or fill: the bytes from each pointer on; 0 if not simple */
        uint64_t shared; /* with a signature: the bytes of dynamic shared memory */
    };
};

/* A copy of them. */
struct fl_saved_arguments {
    const struct fl_signature *signature;
    union {
        uint64_t reach, shared;
    };
    uint32_t size;   /* in bytes */
    uint32_t ticket; /* in the ring, where a thread that stalled may have written over it */
    uint64_t words[];
};

/* Returns a ticket for the second call; 0 if they are unknown, or there is no room. */
uint32_t fl_arguments_keep(const struct fl_arguments *arguments);

/* From malloc; NULL once later ones have taken their place. */
struct fl_saved_arguments *fl_arguments_recall(uint32_t ticket);

/* The same into the caller's memory. Returns their size; 0 if they are gone, or do not fit. */
size_t fl_arguments_recall_into(uint32_t ticket, struct fl_saved_arguments *copy, size_t room);

/* From malloc; NULL if they are unknown, or memory ran out. */
struct fl_saved_arguments *fl_arguments_copy(const struct fl_arguments *arguments);

#endif
