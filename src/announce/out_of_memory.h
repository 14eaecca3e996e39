/* Reports the failed allocations that the program has not recovered from. */
#ifndef FL_ANNOUNCE_OUT_OF_MEMORY_H
#define FL_ANNOUNCE_OUT_OF_MEMORY_H

/* For a fault, and for the end of the process. Each is reported once. Needs FL_LOCK_REPORT. */
void fl_announce_out_of_memory(void);

#endif
