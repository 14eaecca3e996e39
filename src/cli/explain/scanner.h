/* Finds the faults in a log of any length, which it sees through a window of fixed size.
 * A scanner belongs to one thread.
 */
#ifndef FL_CLI_EXPLAIN_SCANNER_H
#define FL_CLI_EXPLAIN_SCANNER_H

#include "cli/explain/question.h"

#define FL_SCANNER_WINDOW (128 * FL_KIB)

struct fl_scanner;

struct fl_scanner *fl_scanner_new(struct fl_questions *questions);

/* Takes the log in pieces of any size. Both return false once the list of questions is full. */
bool fl_scanner_feed(struct fl_scanner *scanner, const char *bytes, size_t size);
bool fl_scanner_finish(struct fl_scanner *scanner); /* and frees it */

#endif
