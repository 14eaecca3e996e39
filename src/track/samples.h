/* Learns which of its pointers a kernel writes through, which no driver tells. Around the first few
 * launches from each call site, and ever fewer of the later ones, the kernel's own queue copies a
 * few bytes to the host. Nothing waits for those copies, and the bytes stay in private memory.
 * The caller holds the tracker's lock, except where a function says otherwise.
 */
#ifndef FL_TRACK_SAMPLES_H
#define FL_TRACK_SAMPLES_H

#include "track/op.h"
#include "track/uses.h"

/* Bytes at the pointer, and as many halfway from there to the end of its memory. */
#define FL_SAMPLE_WINDOW 64

enum fl_role_kind {
    FL_ROLE_OF_POINTER, /* what one pointer of one call site is for */
    FL_ROLE_OF_LAUNCH,  /* counts the launches with one pattern, to tell when they are due */
};

/* NULL once there are too many. This and the next need only FL_LOCK_TRACKER. */
struct fl_role *fl_role_of(uint64_t key, enum fl_role_kind kind);

/* Counts a launch, and returns whether it is due for a sample. */
bool fl_role_take_turn(struct fl_role *role);

/* Counts one that is past sampling. If it was due, the next launch with that pattern is. */
void fl_role_skip_turn(struct fl_role *role, struct fl_role *pattern);

/* Sets use->sample, if its role is due for one. `end` is that of its memory. */
void fl_sample_plan(struct fl_use *use, uint64_t end, int device);

/* These two run around the launch, without the lock. */
void fl_sample_before(const struct fl_op *op, const struct fl_use *use, uint64_t context);
void fl_sample_after(const struct fl_op *op, const struct fl_use *use, bool launched);

/* For two uses that may run at once, so that neither is taken for the cause of the other's writes.
 */
void fl_samples_overlap(const struct fl_use *earlier, const struct fl_use *later);

/* Without the lock. */
bool fl_samples_are_pending(void);

/* Learns from the samples that have arrived. */
void fl_samples_poll(void);

/* Waits a while for those that have yet to read a span, which is about to go. Without the lock. */
void fl_samples_wait(uint64_t base, uint64_t size);

/* For a driver's pinned_buffer() that is gone, with all that was on the way there. Likewise. */
void fl_samples_forget(const void *buffer);

enum fl_effect {
    FL_EFFECT_PENDING,   /* its own sample is on the way, or its role's first */
    FL_EFFECT_READS,     /* as far as is known */
    FL_EFFECT_ELSEWHERE, /* it writes, but not always at its pointer */
    FL_EFFECT_WRITES,    /* there, and perhaps little further */
    FL_EFFECT_WRITES_ALL,
};

enum fl_effect fl_effect_of(const struct fl_use *use);

/* Whether both saw the very same change in both windows, which either of them may have made. */
bool fl_samples_share_a_write(const struct fl_use *earlier, const struct fl_use *later);

#endif
