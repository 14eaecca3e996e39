#include "spans.h"

#include <stddef.h>

/* A hash serves as the random priority, so runs repeat. */
static uint64_t priority(const struct span *span)
{
    uint64_t mixed = span->base * 0x9e3779b97f4a7c15;
    return (mixed ^ (mixed >> 32)) * 0x9e3779b97f4a7c15;
}

static struct span *refresh(struct span *span)
{
    span->largest = span->size;
    if (span->left && span->left->largest > span->largest)
        span->largest = span->left->largest;
    if (span->right && span->right->largest > span->largest)
        span->largest = span->right->largest;
    return span;
}

static void split(struct span *root, uint64_t base, struct span **below, struct span **rest)
{
    if (!root) {
        *below = *rest = NULL;
    } else if (root->base < base) {
        split(root->right, base, &root->right, rest);
        *below = refresh(root);
    } else {
        split(root->left, base, below, &root->left);
        *rest = refresh(root);
    }
}

static struct span *join(struct span *low, struct span *high)
{
    if (!low || !high)
        return low ? low : high;
    if (priority(low) > priority(high)) {
        low->right = join(low->right, high);
        return refresh(low);
    }
    high->left = join(low, high->left);
    return refresh(high);
}

void spans_insert(struct span **root, struct span *span)
{
    struct span *top = *root;

    if (!top || priority(span) > priority(top)) {
        split(top, span->base, &span->left, &span->right);
        *root = refresh(span);
        return;
    }
    spans_insert(span->base < top->base ? &top->left : &top->right, span);
    if (span->size > top->largest)
        top->largest = span->size;
}

void spans_remove(struct span **root, struct span *span)
{
    struct span *top = *root;

    if (top == span) {
        *root = join(span->left, span->right);
        return;
    }
    spans_remove(span->base < top->base ? &top->left : &top->right, span);
    if (top->largest == span->size)
        refresh(top);
}

struct span *spans_floor(struct span *root, uint64_t address)
{
    struct span *best = NULL;

    for (; root; root = root->base <= address ? root->right : root->left)
        if (root->base <= address)
            best = root;
    return best;
}

struct span *spans_from(struct span *root, uint64_t address)
{
    struct span *best = NULL;

    for (; root; root = span_end(root) > address ? root->left : root->right)
        if (span_end(root) > address)
            best = root;
    return best;
}

struct span *spans_overlap(struct span *root, uint64_t base, uint64_t size)
{
    struct span *span = spans_from(root, base);

    return span && (span->base <= base || span->base - base < size) ? span : NULL;
}

struct span *spans_first_fit(struct span *root, uint64_t size)
{
    while (root && root->largest >= size) {
        if (root->left && root->left->largest >= size)
            root = root->left;
        else if (root->size >= size)
            return root;
        else
            root = root->right;
    }
    return NULL;
}
