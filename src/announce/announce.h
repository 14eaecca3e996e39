/* Logs a report that has stacks in it. Their files and lines come from the sibling command, and
 * stay in the record, so that whoever reads it later needs no binaries.
 */
#ifndef FL_ANNOUNCE_ANNOUNCE_H
#define FL_ANNOUNCE_ANNOUNCE_H

#include "diagnose/places.h"
#include "process/log.h"

typedef void fl_render(struct fl_entry *entry, const struct fl_source *source, const void *subject);

/* Finds the command, before the program can change folder. */
void fl_announce_start(void);

/* `render` runs twice: first to learn which frames it names. Needs FL_LOCK_REPORT. */
void fl_announce(enum fl_level level, const char *event, fl_render *render, const void *subject);

/* Its two halves, for a subject that depends on the frames' names. */
void fl_announce_name_frames(fl_render *render, const void *subject);
void fl_announce_log(enum fl_level level, const char *event, fl_render *render,
                     const void *subject);

/* Gives exported names to the frames that the command has not named. */
extern struct fl_resolver fl_announce_resolver;

/* Runs the command with argv[1] and what follows; argv[0] is filled in. Appends its output, of
 * which there is none if it is missing or hangs. Needs FL_LOCK_REPORT, and fl_quiet_begin.
 */
void fl_announce_ask(char *argv[], const struct fl_text *input, struct fl_text *output);

#endif
