#include "intercept/cuda/dump.h"

#include "announce/announce.h"
#include "intercept/cuda/dump_file.h"
#include "intercept/cuda/exact.h"
#include "record/dump.h"
#include "writer/writer.h"

#include <inttypes.h>
#include <stdio.h>

static const char *string_at(const struct fl_text *text, fl_ref ref)
{
    return ref && ref < text->length ? text->data + ref : NULL;
}

/* Several processes may have been given one name for their dumps. */
static bool is_of_this_fault(const struct fl_dump_answer *answer, const struct fl_sm_errors *errors)
{
    for (size_t i = 0; i < errors->pc_count; i++)
        if (errors->pcs[i] == answer->pc)
            return true;
    return !errors->pc_count || errors->pc_count == FL_MAX_PCS;
}

static void ask_about_theirs(const char *name, struct fl_text *text)
{
    const struct fl_header *header = fl_writer_view().header;
    char pid[24], since[24];

    snprintf(pid, sizeof pid, "%d", (int)header->pid);
    snprintf(since, sizeof since, "%" PRIu64, header->started_realtime / 1000000000);
    fl_announce_ask((char *[]){NULL, "dump", (char *)name, pid, since, NULL}, &(struct fl_text){0},
                    text);
}

/* These two return NULL, or else why there is no answer. */
static const char *ask_about_ours(struct fl_text *text)
{
    struct fl_text dump = {0};
    const char *failure = fl_dump_file_take(&dump);

    if (!failure)
        fl_announce_ask((char *[]){NULL, "dump", NULL}, &dump, text);
    fl_text_free(&dump);
    return failure;
}

static const char *parse(const struct fl_text *text, const struct fl_sm_errors *errors,
                         struct fl_dump_answer *answer)
{
    if (text->failed || text->length < sizeof *answer)
        return "the faultline command gave no answer";
    memcpy(answer, text->data, sizeof *answer);
    if (answer->failure)
        return string_at(text, answer->failure) ?: "the faultline command gave no answer";
    return is_of_this_fault(answer, errors) ? NULL : "it is about another fault";
}

bool fl_cuda_dump_clue(const struct fl_cuda_context *context, const struct fl_sm_errors *errors,
                       struct fl_text *text, struct fl_clue *clue, struct fl_faulted_launch *launch)
{
    char name[FL_MAX_DUMP_NAME] = "";
    struct fl_dump_answer answer;
    const char *failure = NULL;

    if (fl_cuda_exact_dump_name(name))
        ask_about_theirs(name, text);
    else if (context->dump == FL_DUMP_OURS)
        failure = ask_about_ours(text);
    else
        return false;
    failure = failure ?: parse(text, errors, &answer);
    if (failure) {
        fl_log(FL_LOG_WARN,
               "the report lacks the thread block, since the core dump%s%s cannot be "
               "used: %s",
               *name ? " " : "", name, failure);
        return false;
    }
    *clue = answer.clue;
    clue->kernel = fl_writer_string(string_at(text, clue->kernel));
    clue->function = fl_writer_string(string_at(text, clue->function));
    clue->file = fl_writer_string(string_at(text, clue->file));
    if (answer.launch.grid[0]) {
        launch->kernel = string_at(text, answer.clue.kernel);
        memcpy(launch->grid, answer.launch.grid, sizeof launch->grid);
        memcpy(launch->group, answer.launch.group, sizeof launch->group);
        launch->parameters = string_at(text, answer.launch.parameters);
        if (launch->parameters)
            launch->size =
                fl_min(answer.launch.parameters_size, text->length - answer.launch.parameters);
    }
    return true;
}
