#include "cli/log/message.h"

#include "cli/command.h"
#include "diagnose/verdict.h"

#include <fnmatch.h>

#define MAX_QUOTE 240
#define COPY_ENGINES "@(bcs|BCS|CE)*([0-9])"
#define WARP_MMU_FAULT 0x17 /* in the low 16 bits of a warp's error register */

/* CUDA's headers for atomics, loads and the like. They are known by name, since the sanitizer often
 * prints no folder. */
#define CUDA_HEADERS "@(device_*functions|sm_[0-9][0-9]_*|cuda_[bf][fp][0-9]*).hpp"

struct fl_message {
    struct fl_event event;
    uint64_t offset; /* of its latest part */
    unsigned flags;  /* of its first */
    struct fl_text host_lines;
    char quote[2 * MAX_QUOTE + 1];
};

/* "blend(int *)+0x90 in blend.cu:41", the forms of older sanitizers, and those of the host's
 * frames. */
static void match_frame(struct fl_span text, struct fl_fields *fields)
{
    /* clang-format off */
    static const char *const forms[] = {
        "%K+0x%x?~in~%F:%l", "%K:0x%x?~in~%F:%l", "0x%x~in~%F:%l:%K~[%d", "0x%x~in~%F:%l:%K",
        "0x%x~in~%K~[%d", "0x%x~in~%K", "%K~in~%F:%l", "%F:%l:%K~[0x", "%F:%l:%K", "%K~[0x", "%K"};
    /* clang-format on */

    for (size_t form = 0; !fl_pattern_match(text, forms[form], fields);)
        form++;
}

/* "FILE:LINE: FUNCTION: " ends the text. A logger's own file and line may precede it. */
static void match_place(struct fl_span text, struct fl_fields *fields)
{
    const char *last = memrchr(text.at, ':', (size_t)(text.end - text.at)), *colon = last;

    while (colon && !fl_pattern_match((struct fl_span){colon, last}, ":%l:~%K", fields) &&
           !fl_pattern_match((struct fl_span){colon, last}, ":%l~%K", fields))
        colon = memrchr(text.at, ':', (size_t)(colon - text.at));
    fields->given = colon ? fields->given | FL_FIELD_BIT('F') : 0;
    for (text.end = colon; colon && colon > text.at && !strchr(" :]|", colon[-1]);)
        colon--;
    FL_TEXT(fields, 'F') = (struct fl_span){colon, text.end};
}

/* "#1  0x7e1122330f60 in scale<float>" ends the text, perhaps without its number and address. */
static const char *kernel_before(struct fl_span text)
{
    const char *at = text.end;

    for (int depth = 0; at > text.at && (depth > 0 || at[-1] != ' '); at--)
        depth += (at[-1] == '>' || at[-1] == ')') - (at[-1] == '<' || at[-1] == '(');
    return fl_intern((struct fl_span){at, text.end});
}

/* The kernel is the outermost frame, and the line is the innermost that is not CUDA's own. */
static void add_code(struct fl_message *message, const struct fl_part *part)
{
    struct fl_log_facts *facts = &message->event.facts;
    struct fl_fields frame = part->fields;
    unsigned flags = part->wording->flags;
    const char *kernel, *file;
    uint32_t line;

    if (FL_HAS(&frame, 'S'))
        match_frame(FL_TEXT(&part->fields, 'S'), &frame);
    if (flags & FL_AFTER_PLACE)
        match_place(part->before, &frame);
    kernel = flags & FL_AFTER_KERNEL ? kernel_before(part->before) : fl_field_text(&frame, 'K');
    file = fl_field_text(&frame, 'F');
    line = file ? (uint32_t)fl_field_number(&frame, 'l') : 0;

    /* The frames of an assertion are the runtime's, and those after the kernel's are the host's. */
    if ((facts->from_sanitizer && facts->error == FL_ERROR_ASSERTION) ||
        ((flags & FL_STOPPED_AT) && facts->kernel &&
         !memmem(part->before.at, (size_t)(part->before.end - part->before.at), "<<<", 3)))
        return;
    if ((flags & FL_ON_HOST) && line && message->host_lines.length < FL_PATTERN_MAX_TEXT)
        fl_text_add(&message->host_lines, "/%s:%u/", basename(file), line);
    if ((flags & FL_OTHER_ACCESS) && facts->kernel)
        message->event.other_access =
            message->event.other_access ?: fl_field_text(&part->fields, 'S');
    if ((flags & FL_ON_HOST) || message->event.other_access)
        return;
    if (kernel && (!facts->kernel || (flags & FL_CALLER)))
        facts->kernel = kernel;
    if (line && (!facts->line || fnmatch(CUDA_HEADERS, basename(facts->file), FNM_EXTMATCH) == 0)) {
        facts->file = file;
        facts->line = line;
        facts->line_is_near = flags & FL_STOPPED_AT;
    }
}

static void add_report(struct fl_event *event, const struct fl_fields *fields)
{
    const char *verdict = fl_field_text(fields, 'W'), *kind = fl_field_text(fields, 'V');
    const char *path = fl_field_text(fields, 'R');

    event->has_verdict |= verdict && fl_verdict_parse(verdict, &event->verdict);
    if (verdict && !event->has_verdict && fl_error_of_kind(verdict)) {
        event->has_verdict = true;
        event->verdict = FL_VERDICT_NOT_A_PAGE_FAULT;
    }
    if (verdict && event->verdict == FL_VERDICT_NOT_A_PAGE_FAULT)
        event->facts.error = fl_error_of_kind(verdict) ?: FL_ERROR_TRAP;
    if (kind && !event->address_type)
        event->facts.error = fl_error_of_kind(kind) ?: event->facts.error;
    /* A name without the suffix was wrapped or cut. */
    if (path && fl_is_record_name(path) && !event->record_name)
        event->record_name = fl_intern(fl_span_of(basename(path)));
}

/* The wording that the part's number or name stands for, or else its own. */
static const struct fl_wording *meaning_of(const struct fl_part *part)
{
    const struct fl_fields *fields = &part->fields;

    if (FL_HAS(fields, 'n'))
        return fl_wording_of_result(FL_NUMBER(fields, 'n'));
    if (FL_HAS(fields, 'i'))
        return fl_wording_of_xid(FL_NUMBER(fields, 'i')) ?: part->wording;
    if (FL_HAS(fields, 'X'))
        return fl_wording_of_exception((struct fl_span){FL_TEXT(fields, 'X').at, part->text.end})
                   ?: part->wording;
    if ((part->wording->flags & FL_WARP_ERROR) &&
        (FL_NUMBER(fields, 'x') & 0xffff) == WARP_MMU_FAULT)
        return fl_wording_of_exception(fl_span_of("MMU fault"));
    return part->wording;
}

static void add_part(struct fl_message *message, const struct fl_part *part,
                     const struct fl_wording *meaning)
{
    const struct fl_fields *fields = &part->fields;
    struct fl_event *event = &message->event;
    struct fl_log_facts *facts = &event->facts;

    message->offset = part->offset;
    /* An address alone does not make a page fault of what the message has called something else. */
    if (meaning->error &&
        (meaning->error != FL_ERROR_PAGE_FAULT || fl_event_level(event) < FL_IS_EXACT))
        facts->error = meaning->error;
    event->action = meaning->action ?: event->action;
    event->cuda_result = meaning->cuda_result;
    fl_identity_take(&event->writer, fields);
    if (!(message->flags & FL_NO_ADDRESS) && (!event->address_type || facts->copy_engine) &&
        fl_fields_address(fields, &event->address))
        event->address_type =
            facts->from_sanitizer ? FL_FAULT_BYTE : fl_fault_type_at(event->address);
    event->touch = event->touch ?: (uint8_t)fl_field_number(fields, 't');
    event->xid = (unsigned)fl_field_number(fields, 'i') ?: event->xid;
    event->engine = fl_field_text(fields, 'E') ?: event->engine;
    event->process = fl_field_text(fields, 'C') ?: event->process;
    facts->condition = fl_field_text(fields, 'Q') ?: facts->condition;
    facts->access_size = fl_field_number(fields, 's') ?: facts->access_size;
    facts->nearest_base = fl_field_number(fields, 'b') ?: facts->nearest_base;
    facts->nearest_size = FL_HAS(fields, 'b') ? FL_NUMBER(fields, 'z') : facts->nearest_size;
    facts->read_only |= (part->wording->flags & FL_READ_ONLY) != 0;
    facts->copy_engine |= (part->wording->flags & FL_COPY_ENGINE) != 0;
    add_code(message, part);
    if (event->origin == FL_ORIGIN_REPORT)
        add_report(event, fields);
}

static void end_message(struct fl_events *events, struct fl_message *message)
{
    struct fl_event *event = &message->event;
    struct fl_log_facts *facts = &event->facts;
    enum fl_error_level level = fl_event_level(event);
    bool is_decoded = facts->error != FL_ERROR_UNDECODED;

    if (!is_decoded || (fl_errors[facts->error].detail && level != FL_IS_FINDING))
        event->address = event->address_type = 0;
    event->engine = is_decoded ? event->engine : NULL;
    facts->copy_engine |= fnmatch(COPY_ENGINES, event->engine ?: "", FNM_EXTMATCH) == 0;
    if (facts->from_kernel_log) {
        event->kernel_pid = event->writer.pid;
        event->writer.pid = 0;
        event->writer.given &= ~FL_HINT_PID;
    }
    /* These errors say little without the log's own words. */
    if (event->origin == FL_ORIGIN_LOG &&
        (facts->error == FL_ERROR_FAILURE || facts->error == FL_ERROR_ENGINE ||
         (level == FL_IS_MACHINE && event->source)))
        event->text = fl_intern(fl_span_of(message->quote));
    if (facts->error && level == FL_IS_NOTICE)
        events->mention = events->mention ?: fl_intern(fl_span_of(message->quote));
    facts->host_lines = fl_intern(fl_span_of(message->host_lines.data ?: ""));
    if (facts->error > FL_ERROR_NOTICE)
        fl_events_add(events, event);
    fl_text_free(&message->host_lines);
}

static struct fl_message start_message(struct fl_events *events, const struct fl_part *part,
                                       const struct fl_wording *meaning)
{
    const struct fl_message_format *format = fl_message_formats[part->format];
    struct fl_span quote = fl_first_line(part->text, MAX_QUOTE);
    struct fl_message message = {
        .event = {format == &fl_report_format ? FL_ORIGIN_REPORT : FL_ORIGIN_LOG, events->started++,
                  .writer = part->writer,
                  .facts = {.from_kernel_log = format->from_kernel_log, format->from_sanitizer},
                  .platform = format->platform, .source = format->source},
        .flags = part->wording->flags};

    /* A single word says too little without the rest of its line. */
    if (fl_errors[meaning->error].level == FL_IS_NOTICE)
        quote.at -= fl_min((size_t)(quote.at - part->before.at), MAX_QUOTE);
    while (quote.at < quote.end && quote.end[-1] == ' ')
        quote.end--;
    if (meaning->error != FL_ERROR_IOMMU || part->writer.gpu)
        memcpy(message.quote, quote.at, (size_t)(quote.end - quote.at));
    add_part(&message, part, meaning);
    return message;
}

/* A kernel's line has the pid of whoever it is about, and not its writer's. */
static uint64_t writer_key(size_t format, const struct fl_log_identity *writer)
{
    uint64_t key = fl_mix(fl_mix(0, format), fl_host_key(writer->host));

    if (fl_message_formats[format]->from_kernel_log)
        return key;
    return writer->given & FL_HINT_RANK ? fl_mix(key, (uint32_t)writer->rank)
                                        : fl_mix(key + 1, (uint32_t)writer->pid);
}

/* A line without a label goes on with the latest message. */
static struct fl_message *open_message(const struct fl_messages *messages,
                                       const struct fl_part *part)
{
    const struct fl_message_format *format = fl_message_formats[part->format];
    size_t count, latest = messages->latest[part->format];
    const size_t *index =
        fl_table_find(&messages->by_writer, writer_key(part->format, &part->writer), &count);
    struct fl_message *message = count ? &messages->items[*index] : NULL;

    if (!(part->writer.given & FL_HINT_PROCESS))
        message = latest ? &messages->items[latest - 1] : NULL;
    else if (!format->from_kernel_log)
        return message;
    return message && part->offset - message->offset <= format->reach ? message : NULL;
}

bool fl_messages_add(struct fl_messages *messages, const struct fl_part *part)
{
    const struct fl_wording *meaning = meaning_of(part);
    unsigned flags = part->wording->flags;
    struct fl_message *open = open_message(messages, part), message;
    const size_t *index;
    size_t count;
    uint64_t key;

    if (meaning && open &&
        ((flags & FL_PART) || ((flags & FL_PART_OR_NEW) && !open->event.address_type))) {
        add_part(open, part, meaning);
        return true;
    }
    if (!meaning || (flags & FL_PART))
        return false;
    message = start_message(messages->events, part, meaning);
    if (!fl_message_formats[part->format]->reach) {
        end_message(messages->events, &message);
        return true;
    }
    key = writer_key(part->format, &message.event.writer);
    index = fl_table_find(&messages->by_writer, key, &count);
    messages->latest[part->format] = 1 + (count ? *index : messages->count);
    if (count) {
        end_message(messages->events, &messages->items[*index]);
    } else {
        messages->items = fl_grow(messages->items, messages->count, sizeof message);
        fl_table_add(&messages->by_writer, key, messages->count++);
    }
    messages->items[messages->latest[part->format] - 1] = message;
    return true;
}

void fl_messages_finish(struct fl_messages *messages)
{
    for (size_t i = 0; i < messages->count; i++)
        end_message(messages->events, &messages->items[i]);
    free(messages->items);
    fl_table_free(&messages->by_writer);
}
