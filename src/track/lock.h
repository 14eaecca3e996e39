/* The tracker's lock. It is never held across a call to a driver, or while a stack is captured.
 * Readers share no cache line with one another, and cost writers nothing until there is one.
 */
#ifndef FL_TRACK_LOCK_H
#define FL_TRACK_LOCK_H

#include "base/util.h"

void fl_track_lock(void);
void fl_track_unlock(void);

/* Gives the lock up until some thread calls fl_track_wake, with the lock held. */
void fl_track_wait(void);
void fl_track_wake(void);

/* Returns a token for fl_track_read_unlock. */
int *fl_track_read_lock(void);
void fl_track_read_unlock(int *token);

#endif
