/* Appends to this process's record. Nothing is ever moved or freed, and each thing is complete
 * before the one store that links it in, so a process may die at any instruction.
 * All are thread-safe.
 */
#ifndef FL_WRITER_WRITER_H
#define FL_WRITER_WRITER_H

#include "record/reader.h"

/* The record's start; NULL until fl_writer_start succeeds. */
extern char *fl_writer_bytes;

bool fl_writer_start(void);

/* The process has given memory to another, or is about to exit. Safe in a signal handler. */
void fl_writer_note_export(void);
void fl_writer_note_exit(int status);

/* These three are for the end of the program, and are safe in a signal handler. */
void fl_writer_finish(void); /* removes the file unless it is worth keeping */
void fl_writer_abort(void);  /* keeps it, as that of a process that was killed */
void fl_writer_resume(void); /* the program goes on after all, as when an exec fails */

/* If the file in the record's folder is only a copy, was deleted or could not grow, tries to bring
 * it up to date. Hold the tracker's lock, so that ranges stand still.
 */
void fl_writer_save(void);

/* The file that is mapped, if the one in the record's folder is only a copy; else NULL. */
const char *fl_writer_local_path(void);

static inline void *fl_at(fl_ref ref)
{
    return fl_writer_bytes + ref;
}

static inline fl_ref fl_ref_of(const void *items)
{
    return items ? (fl_ref)((const char *)items - fl_writer_bytes) : 0;
}

/* The record as a reader sees it. */
struct fl_record fl_writer_view(void);

/* Each of these gives NULL or 0 when there is no room, and marks the gap. */

/* Adds a chunk with a copy of `items`, or with zeros if that is NULL. */
void *fl_writer_add(enum fl_list list, const void *items, size_t size);

/* The same for a chunk that is in no list. */
fl_ref fl_writer_chunk(const void *items, size_t size);

/* Makes the journal. */
struct fl_journal *fl_writer_journal(void);

/* Equal strings share one copy. NULL is 0. */
fl_ref fl_writer_string(const char *string);

/* Notes that something went unrecorded for lack of memory, and says so once. */
void fl_writer_gap(void);

/* Whether calls may have gone unrecorded. */
bool fl_writer_has_gaps(void);

void fl_writer_set_mode(enum fl_mode mode, bool on);

enum fl_guard_outcome {
    FL_GUARD_SERVED,
    FL_GUARD_SKIPPED,   /* outside the size window or the sample */
    FL_GUARD_FELL_BACK, /* wanted, but left to the driver */
    FL_GUARD_RED_ZONE,
    FL_GUARD_SEGMENT,    /* served for a cache whose blocks are unseen */
    FL_GUARD_WHOLE_BLOCK /* not an allocation, but a block that has one to itself */
};

/* These add to the header's counters. */
void fl_writer_count_guard(enum fl_guard_outcome outcome);
void fl_writer_count_residency(bool failed, uint64_t nanoseconds);

#endif
