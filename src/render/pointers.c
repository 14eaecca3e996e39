#include "render/pointers.h"

#include "base/json.h"
#include "diagnose/relation.h"
#include "record/names.h"
#include "render/operator.h"
#include "render/stack.h"
#include "render/work.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_LISTED 8
#define WIDEST_ACCESS 16

struct fl_words fl_pointer_name(const struct fl_source *source,
                                const struct fl_diagnosis *diagnosis, unsigned index)
{
    struct fl_substring name = fl_declaration_of(source, diagnosis, index).name;
    struct fl_words words = fl_argument_name(diagnosis->suspects.items->work.type, index);

    if (name.length && (size_t)name.length < sizeof words.s - strlen("argument "))
        snprintf(words.s, sizeof words.s, "argument %.*s", name.length, name.start);
    return words;
}

static bool is_misaligned(const struct fl_diagnosis *diagnosis, const struct fl_pointer *pointer)
{
    return diagnosis->error == FL_ERROR_MISALIGNED && pointer->argument.value % WIDEST_ACCESS;
}

static void add_pointer(struct fl_text *text, const struct fl_source *source,
                        const struct fl_diagnosis *diagnosis, const struct fl_pointer *pointer)
{
    const struct fl_argument *argument = &pointer->argument;
    struct fl_substring type = fl_declaration_of(source, diagnosis, argument->index).type;
    bool in_struct = argument->flags & FL_ARGUMENT_IN_STRUCT;
    struct fl_called_by called_by = fl_called_by(source->record, diagnosis);
    const struct fl_stored_tensor *tensor = fl_tensor_at(&called_by, argument->value);

    fl_text_add(text, "    %s%s", in_struct ? "in " : "",
                fl_pointer_name(source, diagnosis, argument->index).s);
    if (type.length && !in_struct) {
        fl_text_add(text, " (");
        fl_fold_templates(text, type.start, (size_t)type.length);
        fl_text_add(text, ")");
    }
    fl_text_add(text, ": ");
    if (tensor) {
        fl_tensor_text(text, &tensor->tensor);
        fl_text_add(text, argument->value != argument->base ? ", " : " in ");
    }
    if (argument->value != argument->base)
        fl_text_add(text, "at byte %" PRIu64 " of ", argument->value - argument->base);
    fl_text_add(text, "%s", fl_bytes(argument->size).s);
    if (argument->ended && argument->ended < fl_suspect_bound_at(&diagnosis->culprit.launch))
        fl_text_add(text, ", freed before the launch");
    fl_stack_brief(text, source, ", from ", pointer->born.stack);
    fl_text_add(text, "\n");
}

/* Neither a pointer nor an index is kept as a floating-point number. */
static bool holds_reals(struct fl_substring type)
{
    static const char *const reals[] = {"float*", "float const*", "double*", "double const*"};

    for (size_t i = 0; i < FL_COUNT(reals); i++)
        if ((size_t)type.length == strlen(reals[i]) &&
            !memcmp(type.start, reals[i], strlen(reals[i])))
            return true;
    return false;
}

static void add_leads(struct fl_text *text, const struct fl_source *source,
                      const struct fl_diagnosis *diagnosis)
{
    const struct fl_pointers *pointers = &diagnosis->pointers;
    unsigned shown = 0; /* a bit for each lead */

    for (const struct fl_pointer *pointer = pointers->items;
         pointer < pointers->items + pointers->count; pointer++) {
        const struct fl_lead *lead = fl_lead_of(&diagnosis->details, pointer);
        unsigned bit = lead ? 1U << (lead - diagnosis->details.leads) : 0;
        struct fl_work work;

        if (!(bit & ~shown) ||
            holds_reals(fl_declaration_of(source, diagnosis, pointer->argument.index).type))
            continue;
        if (!shown)
            fl_text_add(text, "  a lead, if it read a bad pointer or index from memory:\n");
        shown |= bit;
        work = fl_work_decode(source->record, &lead->work);
        fl_text_add(text, "    %s was last %s ",
                    fl_pointer_name(source, diagnosis, pointer->argument.index).s,
                    work.type == FL_WORK_KERNEL ? "given to" : "written by");
        fl_work_text(text, source, &work);
        fl_stack_brief(text, source, ", at ", work.site.stack);
        fl_text_add(text, "\n");
    }
}

void fl_pointers_text(struct fl_text *text, const struct fl_source *source,
                      const struct fl_diagnosis *diagnosis)
{
    const struct fl_pointers *pointers = &diagnosis->pointers;
    const struct fl_suspect *launch = &diagnosis->culprit.launch;
    uint64_t misaligned = 0, total, listed = 0;

    /* An assertion is about the operator's inputs, and not about addresses. */
    if (diagnosis->error == FL_ERROR_ASSERTION && fl_called_by(source->record, diagnosis).count)
        return;
    for (size_t i = 0; i < pointers->count; i++)
        misaligned += is_misaligned(diagnosis, &pointers->items[i]);
    total = misaligned ?: pointers->count + pointers->more;
    /* The rest of the report is about the pointer that is to blame. */
    if (total > (launch->relation >= FL_RELATION_OUTSIDE) && launch->work.type == FL_WORK_KERNEL) {
        fl_text_add(text, "  its pointers%s",
                    misaligned ? " that are not aligned to 16 bytes" : "");
        if (launch->count > 1 || diagnosis->culprit.sites > 1)
            fl_text_add(text, ", in one of several launches that may have done it");
        fl_text_add(text, ":\n");
        for (size_t i = 0; i < pointers->count && listed < MAX_LISTED; i++) {
            if (!misaligned || is_misaligned(diagnosis, &pointers->items[i])) {
                add_pointer(text, source, diagnosis, &pointers->items[i]);
                listed++;
            }
        }
        if (total > listed)
            fl_text_add(text, "    and %" PRIu64 " more\n", total - listed);
    }
    add_leads(text, source, diagnosis);
}

static void add_substring(struct fl_text *text, const char *key, struct fl_substring value)
{
    char *copy = value.length ? strndup(value.start, (size_t)value.length) : NULL;

    fl_json_string(text, key, copy);
    free(copy);
}

static void add_lead_json(struct fl_text *text, const struct fl_source *source,
                          const struct fl_lead *lead)
{
    if (!lead) {
        fl_json_null(text, "last_writer");
        return;
    }
    fl_json_open(text, "last_writer", '{');
    fl_json_string(text, "type", fl_work_name(lead->work.type));
    fl_json_string(text, "name",
                   fl_kernel_name(source, lead->work.name)
                       ?: fl_record_string(source->record, lead->work.call));
    fl_stack_json(text, "launched_at", source, lead->work.stack);
    fl_json_close(text, '}');
}

void fl_pointers_json(struct fl_text *text, const struct fl_source *source,
                      const struct fl_diagnosis *diagnosis)
{
    const struct fl_pointers *pointers = &diagnosis->pointers;
    struct fl_called_by called_by = fl_called_by(source->record, diagnosis);

    fl_json_open(text, "arguments", '[');
    for (const struct fl_pointer *pointer = pointers->items;
         pointer < pointers->items + pointers->count; pointer++) {
        const struct fl_argument *argument = &pointer->argument;
        struct fl_declaration declared = fl_declaration_of(source, diagnosis, argument->index);

        fl_json_open(text, NULL, '{');
        fl_json_index(text, "index", argument->index == FL_NO_ARGUMENT ? -1 : argument->index);
        add_substring(text, "name", declared.name);
        add_substring(text, "type", declared.type);
        fl_json_hex(text, "base", argument->base);
        fl_json_uint(text, "size", argument->size);
        fl_stack_json(text, "allocated_at", source, pointer->born.stack);
        fl_json_uint(text, "offset", argument->value - argument->base);
        if (fl_fault_has_address(&diagnosis->fault))
            fl_json_uint(text, "distance",
                         fl_interval_gap(diagnosis->page.touched,
                                         fl_interval_of(argument->base, argument->size)));
        else
            fl_json_null(text, "distance");
        fl_tensor_json(text, fl_tensor_at(&called_by, argument->value));
        add_lead_json(text, source, fl_lead_of(&diagnosis->details, pointer));
        fl_json_close(text, '}');
    }
    fl_json_close(text, ']');
    fl_json_uint(text, "more_arguments", pointers->more);
}
