#include "announce/announce.h"

#include "process/image.h"
#include "process/io.h"
#include "process/spawn.h"
#include "writer/writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* Relative to the library, so that a moved prefix works. Set by the build. */
#ifndef FL_BINDIR_FROM_LIBDIR
#define FL_BINDIR_FROM_LIBDIR "../bin"
#endif

#define TIME_LIMIT 10 /* seconds, for the command to name one report's frames */

static struct {
    struct fl_text command;
    bool gave_up;
} helper FL_PER_PROCESS;

void fl_announce_start(void)
{
    /* Installed, wherever the prefix has moved to; or in the build tree. */
    static const char *const places[] = {"/" FL_BINDIR_FROM_LIBDIR "/faultline", "/../faultline"};
    struct fl_image self;
    char *path = fl_image_at(&helper, &self) ? realpath(self.path, NULL) : NULL;

    for (size_t i = 0; path && i < FL_COUNT(places) && !helper.command.length; i++) {
        fl_text_raw(&helper.command, path, (size_t)(strrchr(path, '/') - path));
        fl_text_raw(&helper.command, places[i], strlen(places[i]));
        if (helper.command.failed || access(helper.command.data, X_OK) != 0)
            fl_text_clear(&helper.command);
    }
    free(path);
}

void fl_announce_ask(char *argv[], const struct fl_text *input, struct fl_text *output)
{
    uint64_t start = fl_now();

    if (!helper.command.length || helper.gave_up)
        return;
    argv[0] = helper.command.data;
    fl_spawn(argv, input, output, TIME_LIMIT);
    /* A file system that hangs must not cost the limit again at every finding. */
    helper.gave_up = fl_now() - start >= TIME_LIMIT * UINT64_C(1000000000);
}

struct questions {
    struct fl_resolver resolver;
    struct fl_frame *frames;
    size_t count;
    struct fl_text input; /* for the command: four terminated fields for each */
};

static void add_field(struct fl_text *text, const char *value)
{
    fl_text_raw(text, value ? value : "", value ? strlen(value) + 1 : 1);
}

static size_t ask_later(struct fl_resolver *resolver, const struct fl_record *record,
                        const struct fl_frame *frame, struct fl_location *locations FL_UNUSED)
{
    struct questions *questions = (struct questions *)resolver;
    const struct fl_module *module = frame->type == FL_FRAME_NATIVE ? fl_at(frame->where) : NULL;
    struct fl_frame *frames;

    for (size_t i = 0; i < questions->count; i++)
        if (memcmp(&questions->frames[i], frame, sizeof *frame) == 0)
            return 0;
    if (!(frames = fl_try_grow(questions->frames, questions->count, sizeof *frames)))
        return 0;
    frames[questions->count++] = *frame;
    questions->frames = frames;
    add_field(&questions->input, module ? fl_record_name(record, module->path) : NULL);
    add_field(&questions->input,
              fl_record_string(record, module ? module->build_id : frame->where));
    fl_text_add(&questions->input, "%" PRIx64, module ? module->stamp : 0);
    add_field(&questions->input, NULL);
    fl_text_add(&questions->input, "%" PRIx64, (uint64_t)frame->offset);
    add_field(&questions->input, NULL);
    return 0;
}

/* NULL at the end, also of a field that the time limit cut short. */
static const char *next_field(const struct fl_text *answers, size_t *at)
{
    const char *field = *at < answers->length ? answers->data + *at : NULL;

    if (field)
        *at += strlen(field) + 1;
    return *at <= answers->length ? field : NULL;
}

static bool keep_answer(const struct fl_frame *frame, const struct fl_text *answers, size_t *at)
{
    const char *field = next_field(answers, at);
    size_t count = field ? strtoul(field, NULL, 10) : 0;
    struct fl_symbol symbols[FL_MAX_INLINED];

    if (!field || count > FL_MAX_INLINED)
        return false;
    for (size_t i = 0; i < count; i++) {
        const char *function = next_field(answers, at), *file = next_field(answers, at);
        const char *line = next_field(answers, at);

        if (!function || !file || !line)
            return false;
        symbols[i] = (struct fl_symbol){.frame = *frame,
                                        .function = fl_writer_string(*function ? function : NULL),
                                        .file = fl_writer_string(*file ? file : NULL),
                                        .line = (uint32_t)strtoul(line, NULL, 10)};
    }
    if (count)
        fl_writer_add(FL_LIST_SYMBOLS, symbols, count * sizeof *symbols);
    return true;
}

static void resolve(fl_render *render, const void *subject)
{
    struct questions questions = {.resolver = {ask_later}};
    struct fl_record record = fl_writer_view();
    struct fl_entry draft = {.json = true}; /* which folds nothing */
    struct fl_text answers = {0};

    render(&draft, &(struct fl_source){.record = &record, .resolver = &questions.resolver},
           subject);
    if (questions.count && !questions.input.failed)
        fl_announce_ask((char *[]){NULL, "symbolize", NULL}, &questions.input, &answers);
    for (size_t i = 0, at = 0; i < questions.count; i++)
        if (!keep_answer(&questions.frames[i], &answers, &at))
            break;
    fl_text_free(&draft.text);
    fl_text_free(&answers);
    free(questions.frames);
    fl_text_free(&questions.input);
}

/* Without the command, exported names are all that there is. */
static size_t name_in_place(struct fl_resolver *resolver FL_UNUSED, const struct fl_record *record,
                            const struct fl_frame *frame, struct fl_location *locations)
{
    const struct fl_module *module = fl_record_at(record, frame->where, sizeof *module);
    struct fl_image image;

    if (frame->type != FL_FRAME_NATIVE || !module ||
        !fl_image_at((const void *)module->start, &image) || image.start != module->start ||
        image.end != module->end)
        return 0;
    *locations = (struct fl_location){
        .function = fl_image_function_at(&image, module->bias + frame->offset - 1)};
    return locations->function != NULL;
}

struct fl_resolver fl_announce_resolver = {name_in_place};

void fl_announce_name_frames(fl_render *render, const void *subject)
{
    struct fl_quiet quiet;

    fl_quiet_begin(&quiet);
    if (helper.command.length && !helper.gave_up)
        resolve(render, subject);
    fl_quiet_end(&quiet);
}

void fl_announce_log(enum fl_level level, const char *event, fl_render *render, const void *subject)
{
    struct fl_record record = fl_writer_view();
    struct fl_quiet quiet;
    struct fl_entry entry;

    if (!fl_log_wants(level))
        return;
    fl_quiet_begin(&quiet);
    entry = fl_log_begin(level, event);
    render(&entry, &(struct fl_source){.record = &record, .resolver = &fl_announce_resolver},
           subject);
    fl_log_end(&entry);
    fl_quiet_end(&quiet);
}

void fl_announce(enum fl_level level, const char *event, fl_render *render, const void *subject)
{
    /* An error's frames are worth keeping even if nobody is listening. */
    if (fl_log_wants(level) || level == FL_LOG_ERROR)
        fl_announce_name_frames(render, subject);
    fl_announce_log(level, event, render, subject);
}
