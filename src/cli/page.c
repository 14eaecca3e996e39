#include "cli/page.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define USUAL_WIDTH 80
#define LEAST_ROOM 20
#define USUAL_HANG 2

static long page_width(void)
{
    const char *columns = getenv("COLUMNS");
    long width = columns ? strtol(columns, NULL, 10) : 0;
    struct winsize size;

    if (width > 0)
        return width;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_WIDTH;
}

/* How many bytes go in `room` columns: up to a blank, or else through a slash, or else all that
 * fit. A character counts as one column.
 */
static size_t fitting(const char *line, size_t length, long room)
{
    size_t blank = 0, slash = 0;

    room = room < LEAST_ROOM ? LEAST_ROOM : room;
    for (size_t at = 0; at < length; at++) {
        if ((line[at] & 0xc0) == 0x80)
            continue;
        if (line[at] == ' ')
            blank = at;
        if (room-- == 0)
            return blank ? blank : slash ? slash : at;
        if (line[at] == '/' && at)
            slash = at + 1;
    }
    return length;
}

static void add_line(struct fl_text *out, const char *line, int indent, int hang,
                     enum fl_style style)
{
    const char *end = strchrnul(line, '\n');
    long width = page_width();

    for (; *line == ' '; line++)
        indent++;
    for (int margin = indent; line < end; margin = indent + hang) {
        size_t length = fitting(line, (size_t)(end - line), width - margin);

        fl_text_add(out, "%*s", margin, "");
        if (style)
            fl_style(out, style);
        fl_text_raw(out, line, length);
        if (style)
            fl_style(out, FL_STYLE_PLAIN);
        fl_text_add(out, "\n");
        line += length + strspn(line + length, " ");
    }
}

void fl_page_text(const char *lines, int indent, int hang, enum fl_style style)
{
    struct fl_text out = {0};

    for (const char *line = lines; *line; line += *line == '\n') {
        add_line(&out, line, indent, hang, line == lines ? style : FL_STYLE_PLAIN);
        line = strchrnul(line, '\n');
    }
    fl_print(&out);
    fl_text_free(&out);
}

void fl_page_line(int indent, enum fl_style style, const char *format, ...)
{
    struct fl_text line = {0};
    va_list args;

    va_start(args, format);
    fl_text_vadd(&line, format, args);
    va_end(args);
    fl_page_text(fl_need_text(&line), indent, USUAL_HANG, style);
    fl_text_free(&line);
}

struct fl_words fl_counted(uint64_t count, const char *noun)
{
    const char *ending = noun[strlen(noun) - 1] == 's' ? "es" : "s";
    struct fl_words words;

    snprintf(words.s, sizeof words.s, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : ending);
    return words;
}
