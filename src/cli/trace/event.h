/* The events of a timeline, for the record at hand. One is open at a time. Times are the record's.
 * For one thread.
 */
#ifndef FL_CLI_TRACE_EVENT_H
#define FL_CLI_TRACE_EVENT_H

#include "cli/trace/timeline.h"

/* The rows of marks in each process, which the format calls threads. */
enum fl_row {
    FL_ROW_PROBLEMS = 1,
    FL_ROW_WORK,
    FL_ROW_COUNT = FL_ROW_WORK,
};

/* The caller adds any further members, and opens "args" last. */
struct fl_text *fl_event_start(struct fl_timeline *timeline, const char *phase, const char *name,
                               enum fl_row row, uint64_t time);

/* After these, the caller adds the members of "args". */
struct fl_text *fl_event_open(struct fl_timeline *timeline, const char *phase, const char *name,
                              enum fl_row row, uint64_t time);
struct fl_text *fl_event_mark(struct fl_timeline *timeline, const char *category, const char *name,
                              enum fl_row row, uint64_t time);

void fl_event_close(struct fl_timeline *timeline);

/* A name for an event, valid until the next call. */
const char *fl_event_label(struct fl_timeline *timeline, const char *format, ...) FL_PRINTF(2, 3);

/* Adds the life of each range, the calls that failed, and the counters of memory in use. */
void fl_event_memory(struct fl_timeline *timeline);

#endif
