/* An ordered set of disjoint address spans, embedded in their owners: a treap whose nodes know
 * the largest span below them. Every operation takes O(log n). The caller locks. */
#ifndef SIM_CUDA_SPANS_H
#define SIM_CUDA_SPANS_H

#include <stdint.h>

struct span {
    uint64_t base, size;
    uint64_t largest;
    struct span *left, *right;
};

static inline uint64_t span_end(const struct span *span)
{
    return span->base + span->size;
}

void spans_insert(struct span **root, struct span *span);
void spans_remove(struct span **root, struct span *span);

/* Each of these returns NULL if there is no such span. */
struct span *spans_floor(struct span *root, uint64_t address); /* the last to start at or below */
struct span *spans_from(struct span *root, uint64_t address);  /* the first to end above */
struct span *spans_overlap(struct span *root, uint64_t base, uint64_t size); /* the first */
struct span *spans_first_fit(struct span *root, uint64_t size);

#endif
