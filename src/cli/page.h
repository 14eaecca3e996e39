/* Prints to stdout in lines that fit the terminal: $COLUMNS wide if that is set, and else 80 in a
 * pipe or a file. For one thread.
 */
#ifndef FL_CLI_PAGE_H
#define FL_CLI_PAGE_H

#include "cli/command.h"

/* Prints lines of safe text, each after `indent` blanks, with the first in that style. What does
 * not fit goes on `hang` columns further in than its line began.
 */
void fl_page_text(const char *lines, int indent, int hang, enum fl_style style);

/* The same for one line, whose arguments cannot steer the terminal. */
void fl_page_line(int indent, enum fl_style style, const char *format, ...) FL_PRINTF(3, 4);

/* "1 block", "2 blocks", "3 processes" */
struct fl_words fl_counted(uint64_t count, const char *noun);

#endif
