/* The times of a record's events. Verdicts rest on their order, so an event that happens after
 * another always gets a later time, in whichever thread. Both are thread-safe.
 */
#ifndef FL_RECORD_CLOCK_H
#define FL_RECORD_CLOCK_H

#include "base/util.h"

uint64_t fl_stamp(void);

/* For launches, to which reading the clock would add 2%. It keeps the order, and may be early by up
 * to a tick of the kernel's. `number` counts up from call to call.
 */
uint64_t fl_stamp_roughly(uint64_t number);

#endif
