/* What the subcommands share: flags, messages and output.
 * The command has one thread, and exits when memory runs out or its output cannot be written.
 */
#ifndef FL_CLI_COMMAND_H
#define FL_CLI_COMMAND_H

#include "base/text.h"

#include <getopt.h>

enum {
    FL_EXIT_TROUBLE = 2 /* bad usage, bad input, or a failed write */
};

/* The subcommand that is running, or NULL. */
extern const char *fl_command_name;

/* getopt_long(), except that a bad flag is a usage error. `letters` starts with ":" or "+:". */
int fl_next_flag(int argc, char **argv, const char *letters, const struct option *flags);

/* A line on stderr. As with fl_text_add(), the arguments cannot steer the terminal. */
void fl_say(const char *format, ...) FL_PRINTF(1, 2);

/* The same, and then they exit with FL_EXIT_TROUBLE. A usage error also points to --help. */
_Noreturn void fl_die(const char *format, ...) FL_PRINTF(1, 2);
_Noreturn void fl_usage_error(const char *format, ...) FL_PRINTF(1, 2);

/* Counts on stderr, if that is a terminal and the work is slow. Any other output wipes it. */
void fl_progress(const char *what, uint64_t count);
void fl_progress_end(void);

/* Writes the text to stdout, and clears it. */
void fl_print(struct fl_text *text);

/* Exits if anything written to stdout was lost. */
void fl_flush(void);

enum fl_style {
    FL_STYLE_PLAIN,
    FL_STYLE_BOLD,
    FL_STYLE_DIM,
    FL_STYLE_RED,
    FL_STYLE_YELLOW,
};

/* Styles what follows, if stdout is a terminal and NO_COLOR is unset. End with FL_STYLE_PLAIN. */
void fl_style(struct fl_text *text, enum fl_style style);

/* Returns its argument, the result of an allocation, or exits if that is NULL. */
void *fl_need(void *memory) __attribute__((returns_nonnull));

/* The same for a text, of which every part must have fitted. */
char *fl_need_text(const struct fl_text *text) __attribute__((returns_nonnull));

/* Makes room for one more item in an array of `count` that only this function has grown. */
void *fl_grow(void *items, size_t count, size_t item_size) __attribute__((returns_nonnull));

/* A new string, with its bytes unescaped: for paths and variables. */
char *fl_format(const char *format, ...) FL_PRINTF(1, 2) __attribute__((returns_nonnull));

/* setenv(), with overwriting. */
void fl_setenv(const char *name, const char *value);

/* Makes a private file or folder, whose name starts so, in $TMPDIR or the like. Returns its path.
 */
char *fl_temporary(const char *name, bool is_folder) __attribute__((returns_nonnull));

#endif
