/* Launches whose check for races can wait, since they neither race with earlier work nor need a
 * sample. Such a launch is only appended here. The checks follow in a batch, with warm caches, and
 * in turn with the journal's entries. So code under the tracker's lock never sees that they came
 * late. All are thread-safe; call them with no lock held.
 */
#ifndef FL_TRACK_BACKLOG_H
#define FL_TRACK_BACKLOG_H

#include "track/dead_words.h"

struct fl_deferred_launch {
    struct fl_stored_work work;
    uint64_t entry;                       /* in the work ring */
    struct fl_saved_arguments *arguments; /* of a copy or a fill; a kernel has the next two */
    struct fl_picked_words words;
    struct fl_role *pattern; /* counts the launches like it: see fl_access_pattern() */
    void *open;              /* the caller's, until the driver has accepted the launch */
    uint32_t position;       /* in the journal */
};

/* Runs under the tracker's lock, on any thread. */
typedef void fl_backlog_check(const struct fl_deferred_launch *launch, void *open);

/* For a kernel, a copy or a fill. NULL if it has to be checked now. */
struct fl_deferred_launch *fl_backlog_add(const struct fl_stored_work *work, uint64_t entry,
                                          fl_backlog_check *check, void *open);

/* For one that the driver has accepted. False if its check has already been given `open`. */
bool fl_backlog_close(struct fl_deferred_launch *launch, void *open);

#endif
