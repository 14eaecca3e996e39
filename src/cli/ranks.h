/* A set of processes, named as people name them: by rank, and failing that by pid.
 * A set belongs to one thread. Start from all zeros.
 */
#ifndef FL_CLI_RANKS_H
#define FL_CLI_RANKS_H

#include "base/text.h"

struct fl_member {
    int32_t rank; /* or -1 */
    int32_t pid;
};

struct fl_ranks {
    struct fl_member *members;
    size_t count;
};

void fl_ranks_add(struct fl_ranks *set, int32_t rank, int32_t pid);
void fl_ranks_free(struct fl_ranks *set);

/* "rank 3", "ranks 3, 17-40", "pid 4120" or "ranks 0-3 and pids 7, 9". A long list ends in
 * "and 12 more". Sorts the set.
 */
void fl_ranks_text(struct fl_text *text, struct fl_ranks *set);

/* An array of the distinct ranks. Sorts the set. */
void fl_ranks_json(struct fl_text *text, const char *key, struct fl_ranks *set);

#endif
