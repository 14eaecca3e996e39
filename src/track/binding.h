/* Which memory each argument of a launch means. Drivers tell no types, so any 8-byte word may be a
 * pointer, and many that look like one are dead. This is the one place that decides.
 */
#ifndef FL_TRACK_BINDING_H
#define FL_TRACK_BINDING_H

#include "track/arguments.h"

/* Most words are sizes and flags, and Linux loads no program's data this low. */
#define FL_LOWEST_ADDRESS (4 * FL_MIB)

/* Eight bytes of a launch's arguments. */
struct fl_word {
    uint64_t value;
    uint32_t offset;    /* among the arguments, in words */
    uint16_t parameter; /* or FL_NO_ARGUMENT */
    bool in_struct;
    bool is_nested; /* in a struct, and not its first word */
};

static inline struct fl_word fl_word_at(const struct fl_saved_arguments *arguments,
                                        struct fl_parameter parameter, uint32_t index, size_t byte)
{
    struct fl_word word = {0, (uint32_t)(byte / sizeof word.value), (uint16_t)index,
                           parameter.size > sizeof word.value, byte > parameter.offset};

    memcpy(&word.value, (const char *)arguments->words + byte, sizeof word.value);
    return word;
}

struct fl_binding {
    struct fl_argument argument; /* with its owner, if it has one */
    uint64_t time;               /* when the work was given it */
    uint32_t word;               /* its offset among the arguments, in words */
    bool may_be_end;       /* the word before it points lower into the same memory, or ends there */
    bool is_nested;        /* see struct fl_word */
    bool of_kernel;        /* and not of a copy or a fill */
    bool in_segment;       /* its owner holds blocks, and none of them is at that address */
    struct fl_slot *range; /* only fl_lookup_live() sets these two */
    struct fl_block *block;
};

/* False for a word whose memory had been freed by then, or lay between the blocks of a pool. */
static inline bool fl_binding_is_live(const struct fl_binding *binding)
{
    const struct fl_argument *argument = &binding->argument;

    return argument->serial && !binding->in_segment &&
           (!argument->ended || argument->ended >= binding->time);
}

/* False if the kernel may well never use that memory. */
static inline bool fl_binding_is_certain(const struct fl_binding *binding)
{
    return !(binding->argument.flags & (FL_ARGUMENT_IN_STRUCT | FL_ARGUMENT_END));
}

/* A range or a block, live or not. */
struct fl_owner {
    uint64_t serial, base, size;
    uint64_t born, ended; /* times; the latter is 0 while it lives */
    bool is_block, is_segment;
};

/* Makes it the word's owner if it held that address, and says more than the one so far. */
void fl_binding_offer(struct fl_binding *binding, const struct fl_owner *owner);

/* For two neighbours among one launch's words, once both have their owners. */
void fl_binding_mark_end(struct fl_binding *binding, const struct fl_binding *previous);

/* A lookup offers what may have held a word's address. */
typedef void fl_lookup(struct fl_binding *binding, const void *data);

/* What is there now. The caller holds the tracker's lock. */
void fl_lookup_live(struct fl_binding *binding, const void *unused);

/* Walks the words of one launch:
 *     struct fl_binder binder = {arguments, time, fl_lookup_live};
 *     for (const struct fl_binding *binding; (binding = fl_bind_next(&binder));)
 */
struct fl_binder {
    const struct fl_saved_arguments *arguments; /* or NULL */
    uint64_t time;
    fl_lookup *lookup; /* NULL leaves the owners to fl_bind_from_history() */
    const void *data;
    const struct fl_word *word,
        *end; /* without `arguments`: some words of a kernel, to walk instead */

    uint32_t parameter, offset;
    struct fl_binding bindings[2]; /* the latest and the one before it, in turns */
    uint8_t turn;
};

const struct fl_binding *fl_bind_next(struct fl_binder *binder);

#endif
