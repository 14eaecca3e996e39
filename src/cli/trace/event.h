/* The events of a timeline, for the record at hand. One is open at a time. Times are the record's.
 * For one thread.
 */
#ifndef FL_CLI_TRACE_EVENT_H
#define FL_CLI_TRACE_EVENT_H

#include "diagnose/places.h"

#include <stdio.h>

/* Set the first four, and start the rest from zeros. */
struct fl_timeline {
    FILE *file;
    const char *name; /* of the file, for messages */
    uint64_t origin;  /* the real time that is 0 in the trace */
    struct fl_source source;

    uint64_t process_count, event_count;
    uint64_t latest; /* the time of anything so far in the record at hand */
    struct fl_text event, label;
};

/* These exit if the file cannot be written. The last one closes it. */
void fl_timeline_begin(struct fl_timeline *timeline);
void fl_timeline_end(struct fl_timeline *timeline);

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

/* Adds the lifetime of each range and block, the calls that failed, and the counters of memory. */
void fl_event_memory(struct fl_timeline *timeline);

#endif
