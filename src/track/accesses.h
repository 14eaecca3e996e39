/* The memory that one launch touches, as the checks for races see it: its bindings, without dead
 * words and repeats. The caller holds the tracker's lock.
 */
#ifndef FL_TRACK_ACCESSES_H
#define FL_TRACK_ACCESSES_H

#include "track/dead_words.h"
#include "track/uses.h"

struct fl_access {
    struct fl_use use;
    uint64_t key;       /* of its uses: its block's if it lies in a segment, or else its range's */
    uint64_t range_key; /* of its segment's uses, if it counts there too; or 0 */
    uint64_t end;       /* of its block or range */
    uint64_t role_key;  /* tells this pointer of this call site from others: see track/samples.h */
    uint64_t context;   /* its range's */
    uint8_t kind;       /* likewise */
    bool is_nested;     /* see struct fl_word */
    uint16_t parameter;
    uint32_t word;         /* see struct fl_binding */
    bool crowded;          /* another of the launch's pointers is too near for a sample */
    struct fl_slot *range; /* these two hold only until the lock is given up */
    struct fl_block *block;
};

struct fl_accesses {
    struct fl_access *items; /* from malloc, by address */
    size_t count;
};

/* Takes the launch's arguments or the words picked from them; a graph has neither. The uses get no
 * point.
 */
struct fl_accesses fl_accesses_of(const struct fl_stored_work *work,
                                  const struct fl_saved_arguments *arguments,
                                  const struct fl_picked_words *picked);

/* A hash of what decides the roles of a kernel's pointers, as far as it shows without a lookup: the
 * call site, which words may be pointers, and which of those are equal or crowded. It needs no
 * lock.
 */
uint64_t fl_access_pattern(const struct fl_stored_work *work, const struct fl_picked_words *picked);

#endif
