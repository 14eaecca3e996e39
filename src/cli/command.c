#include "cli/command.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PROGRESS_INTERVAL 100000000 /* nanoseconds */

const char *fl_command_name;

static uint64_t progress_due;
static bool progress_shown;

static bool is_terminal(int fd)
{
    const char *term = getenv("TERM");

    return isatty(fd) && !(term && strcmp(term, "dumb") == 0);
}

void fl_progress(const char *what, uint64_t count)
{
    uint64_t now = fl_now();

    if (now < progress_due)
        return;
    if (progress_due && is_terminal(STDERR_FILENO)) {
        fprintf(stderr, "\rfaultline: %s: %" PRIu64 "\033[K", what, count);
        progress_shown = true;
    }
    progress_due = now + PROGRESS_INTERVAL;
}

void fl_progress_end(void)
{
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = false;
}

static FL_PRINTF(1, 0) void say(const char *format, va_list args)
{
    struct fl_text text = {0};

    fl_text_vadd(&text, format, args);
    fl_progress_end();
    fflush(stdout); /* keeps the order where both go to one file */
    fprintf(stderr, "faultline: %s\n", text.data ? text.data : "out of memory");
    fl_text_free(&text);
}

void fl_say(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    say(format, args);
    va_end(args);
}

void fl_die(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    say(format, args);
    va_end(args);
    exit(FL_EXIT_TROUBLE);
}

void fl_usage_error(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    say(format, args);
    va_end(args);
    fprintf(stderr, "Try 'faultline %s%s--help'.\n", fl_command_name ? fl_command_name : "",
            fl_command_name ? " " : "");
    exit(FL_EXIT_TROUBLE);
}

int fl_next_flag(int argc, char **argv, const char *letters, const struct option *flags)
{
    int before = optind;
    int flag = getopt_long(argc, argv, letters, flags, NULL);
    const char *word = argv[optind - 1];

    if (flag == ':')
        fl_usage_error("%s needs a value", word);
    if (flag != '?')
        return flag;
    if (optind == before || strncmp(word, "--", 2) != 0)
        fl_usage_error("there is no option -%c", optopt);
    if (optopt)
        fl_usage_error("%.*s takes no value", (int)strcspn(word, "="), word);
    fl_usage_error("there is no option %.*s", (int)strcspn(word, "="), word);
}

void fl_print(struct fl_text *text)
{
    if (text->failed)
        fl_die("out of memory");
    fl_progress_end();
    if (text->length && fwrite(text->data, 1, text->length, stdout) != text->length)
        fl_die("cannot write the output: %s", strerror(errno));
    fl_text_clear(text);
}

void fl_flush(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        fl_die("cannot write the output: %s", strerror(errno));
}

void fl_style(struct fl_text *text, enum fl_style style)
{
    static const char *const codes[] = {[FL_STYLE_PLAIN] = "\033[0m",
                                        [FL_STYLE_BOLD] = "\033[1m",
                                        [FL_STYLE_DIM] = "\033[2m",
                                        [FL_STYLE_RED] = "\033[1;31m",
                                        [FL_STYLE_YELLOW] = "\033[1;33m"};
    const char *no_color = getenv("NO_COLOR");

    if (!(no_color && *no_color) && is_terminal(STDOUT_FILENO))
        fl_text_raw(text, codes[style], strlen(codes[style]));
}

void *fl_need(void *memory)
{
    if (!memory)
        fl_die("out of memory");
    return memory;
}

char *fl_need_text(const struct fl_text *text)
{
    return fl_need(text->failed ? NULL : text->data);
}

void *fl_grow(void *items, size_t count, size_t item_size)
{
    return fl_need(fl_try_grow(items, count, item_size));
}

char *fl_format(const char *format, ...)
{
    va_list args;
    char *string;
    int length;

    va_start(args, format);
    length = vasprintf(&string, format, args);
    va_end(args);
    return fl_need(length < 0 ? NULL : string);
}

void fl_setenv(const char *name, const char *value)
{
    if (setenv(name, value, 1) != 0)
        fl_die("out of memory");
}

char *fl_temporary(const char *name, bool is_folder)
{
    const char *const parents[] = {getenv("TMPDIR") ?: "", "/tmp", "/dev/shm"};

    for (size_t i = 0; i < FL_COUNT(parents); i++) {
        char *path = fl_format("%s/%s.XXXXXX", parents[i], name);

        if (*parents[i] == '/' && (is_folder ? mkdtemp(path) != NULL : close(mkstemp(path)) == 0))
            return path;
        free(path);
    }
    fl_die("cannot write to $TMPDIR, /tmp or /dev/shm");
}
