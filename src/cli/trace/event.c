#include "cli/trace/event.h"

#include "base/json.h"
#include "cli/command.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static _Noreturn void cannot_write(const struct fl_timeline *timeline)
{
    fl_die("cannot write %s: %s", timeline->name, strerror(errno));
}

static void write_event(struct fl_timeline *timeline)
{
    struct fl_text *event = &timeline->event;

    if (fputs(fl_need_text(event), timeline->file) == EOF)
        cannot_write(timeline);
    fl_text_clear(event);
}

const char *fl_event_label(struct fl_timeline *timeline, const char *format, ...)
{
    struct fl_text *text = &timeline->label;
    va_list args;

    fl_text_clear(text);
    va_start(args, format);
    fl_text_vadd(text, format, args);
    va_end(args);
    return fl_need_text(text);
}

/* Hosts reuse each other's pids, and Perfetto wants tids to be unique across processes. */
struct fl_text *fl_event_start(struct fl_timeline *timeline, const char *phase, const char *name,
                               enum fl_row row, uint64_t time)
{
    const struct fl_header *header = timeline->source.record->header;
    struct fl_text *event = &timeline->event;
    uint64_t pid = (timeline->process_count - 1) * (FL_ROW_COUNT + 1) + 1;
    uint64_t since = fl_max(time, header->started) - header->started +
                     (fl_max(header->started_realtime, timeline->origin) - timeline->origin);

    timeline->latest = fl_max(timeline->latest, time);
    fl_text_add(event, "%s\n", timeline->event_count++ ? "," : "");
    fl_json_open(event, NULL, '{');
    fl_json_string(event, "ph", phase);
    fl_json_string(event, "name", name);
    fl_text_add(event, ",\"pid\":%" PRIu64 ",\"tid\":%" PRIu64 ",\"ts\":%" PRIu64 ".%03u", pid,
                pid + row, since / 1000, (unsigned)(since % 1000));
    return event;
}

void fl_event_close(struct fl_timeline *timeline)
{
    fl_text_add(&timeline->event, "}}");
    write_event(timeline);
}

struct fl_text *fl_event_open(struct fl_timeline *timeline, const char *phase, const char *name,
                              enum fl_row row, uint64_t time)
{
    struct fl_text *event = fl_event_start(timeline, phase, name, row, time);

    fl_json_open(event, "args", '{');
    return event;
}

struct fl_text *fl_event_mark(struct fl_timeline *timeline, const char *category, const char *name,
                              enum fl_row row, uint64_t time)
{
    struct fl_text *event = fl_event_start(timeline, "i", name, row, time);

    fl_json_string(event, "cat", category);
    fl_json_string(event, "s", "t");
    fl_json_open(event, "args", '{');
    return event;
}

void fl_timeline_begin(struct fl_timeline *timeline)
{
    fl_text_add(&timeline->event, "{\"traceEvents\":[");
    write_event(timeline);
}

void fl_timeline_end(struct fl_timeline *timeline)
{
    fl_text_add(&timeline->event, "\n");
    fl_text_add(&timeline->event,
                "],\"displayTimeUnit\":\"ms\",\"otherData\":{\"version\":\"" PACKAGE_STRING
                "\",\"origin_unix_ns\":\"%" PRIu64 "\"}}\n",
                timeline->origin);
    write_event(timeline);
    if ((timeline->file == stdout ? fflush : fclose)(timeline->file) != 0)
        cannot_write(timeline);
    fl_text_free(&timeline->event);
    fl_text_free(&timeline->label);
}
