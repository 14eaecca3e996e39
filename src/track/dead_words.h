/* Tells a struct's pointers from its padding and unused slots, which hold whatever was on the
 * stack, and so often an address that the program has just used. The caller holds the tracker's
 * lock.
 */
#ifndef FL_TRACK_DEAD_WORDS_H
#define FL_TRACK_DEAD_WORDS_H

#include "track/binding.h"

/* The few words of a kernel's launch that matter, and that can stand for its arguments. */
struct fl_picked_words {
    struct fl_kernel_words *kernel;
    struct fl_word *items; /* the caller's */
    size_t count;
};

/* Passes over nulls, and each word of a struct that has ever held anything but a live pointer or
 * null. False if there is no room. It changes no verdict, and needs only FL_LOCK_TRACKER.
 */
bool fl_pick_words(struct fl_picked_words *picked, size_t room, fl_ref name,
                   const struct fl_saved_arguments *arguments, bool in_graph);

/* Walks them as with fl_lookup_live(), and learns which are dead. It may drop some of `items`. */
struct fl_binder fl_bind_picked_words(const struct fl_picked_words *picked, uint64_t time);

/* For a word in a struct, once that walk has ended. */
bool fl_word_is_among_leftovers(const struct fl_picked_words *picked, uint32_t word,
                                uint32_t parameter, bool is_lone);

#endif
