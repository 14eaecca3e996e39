#include "render/stack.h"

#include "base/json.h"
#include "diagnose/kernel_names.h"

#include <inttypes.h>
#include <string.h>

#define MAX_FUNCTION 160

void fl_place_text(struct fl_text *text, const struct fl_place *place)
{
    const struct fl_location *at = &place->location;
    const char *package = at->file && place->python ? fl_path_in_package(at->file) : NULL;
    struct fl_text function = {0};

    if (at->function)
        fl_fold_templates(&function, at->function, strlen(at->function));
    if (function.data)
        fl_text_add(text, "%.*s%s", fl_utf8_fit(function.data, MAX_FUNCTION), function.data,
                    function.length > MAX_FUNCTION ? "..." : "");
    fl_text_free(&function);
    if (at->function)
        fl_text_add(text, " (");
    if (at->file && at->line)
        fl_text_add(text, "%s:%u", package ? package : at->file, at->line);
    else if (at->file && place->python)
        fl_text_add(text, "%s", package ? package : at->file);
    else if (place->module)
        fl_text_add(text, "%s+0x%" PRIx64, basename(place->module), place->offset);
    else
        fl_text_add(text, "0x%" PRIx64, place->offset);
    if (at->function)
        fl_text_add(text, ")");
}

struct printer {
    struct fl_text *text;
    int indent;
    bool fold;
    bool compact; /* says nothing of what it folds */
    bool python_seen, model_seen;
    unsigned folded;   /* runtime frames since the last line */
    const char *first; /* where the first of them is */
};

static void print_folded(struct printer *printer)
{
    if (printer->folded && !printer->compact)
        fl_text_add(printer->text, "%*s... %u frame%s in %.*s%s\n", printer->indent, "",
                    printer->folded, printer->folded == 1 ? "" : "s",
                    (int)strcspn(printer->first, "/"), printer->first,
                    printer->folded == 1 ? "" : " and other runtime code");
    printer->folded = 0;
}

/* A runtime that is linked statically, or made of templates, lies in the user's own binary. */
static const char *runtime_of(const struct fl_place *place)
{
    if (place->python)
        return fl_path_in_package(place->location.file) ?: "generated code";
    return place->module && fl_is_runtime_module(place->module) ? basename(place->module)
                                                                : "a built-in library";
}

/* A model that comes from an installed package is as good as the user's own. */
static bool is_model(const struct fl_place *place)
{
    const char *package =
        place->python && place->runtime ? fl_path_in_package(place->location.file) : NULL;

    return package && strncmp(package, "torch/", strlen("torch/")) != 0 &&
           strcmp(place->location.function ?: "", "forward") == 0;
}

static bool print_place(const struct fl_place *place, void *data)
{
    struct printer *printer = data;
    /* The innermost Python frame names the operation, such as empty_cache, whoever wrote it. */
    bool names_operation = place->python && !printer->python_seen;
    bool names_model = !printer->model_seen && is_model(place);

    /* But Triton's and Inductor's are the same plumbing for every kernel. */
    if (names_operation && printer->compact && place->location.file &&
        (strstr(place->location.file, "/triton/") || strstr(place->location.file, "/_inductor/") ||
         (place->runtime && !fl_path_in_package(place->location.file))))
        names_operation = false;
    printer->python_seen |= place->python;
    printer->model_seen |= names_model;
    if (printer->fold && place->runtime && !names_operation && !names_model) {
        if (!printer->folded++)
            printer->first = runtime_of(place);
        return true;
    }
    print_folded(printer);
    fl_text_add(printer->text, "%*s", printer->indent, "");
    fl_place_text(printer->text, place);
    fl_text_add(printer->text, "\n");
    return true;
}

static void print_stack(struct fl_text *text, const struct fl_source *source, fl_ref stack,
                        int indent, bool compact)
{
    struct printer printer = {.text = text, .indent = indent};
    struct fl_place site;

    if (!fl_stack_call_site(source, stack, &site)) {
        fl_text_add(text, "%*s(no stack was recorded)\n", indent, "");
        return;
    }
    /* With none of the user's code to stand out, folding would hide everything. The runtime
     * frames outside the user's outermost are left folded, and so never printed.
     */
    printer.fold = !source->all_frames && !site.runtime;
    printer.compact = compact && printer.fold;
    fl_stack_visit(source, stack, printer.fold, print_place, &printer);
}

void fl_stack_text(struct fl_text *text, const struct fl_source *source, fl_ref stack, int indent)
{
    print_stack(text, source, stack, indent, false);
}

void fl_stack_compact(struct fl_text *text, const struct fl_source *source, fl_ref stack,
                      int indent)
{
    print_stack(text, source, stack, indent, true);
}

struct chain {
    struct fl_text *text;
    const char *lead; /* of the next place */
    unsigned left;
    bool wants_model; /* as the first place */
};

static bool add_link(const struct fl_place *place, void *data)
{
    struct chain *chain = data;

    if (place->runtime && !(chain->wants_model && is_model(place)))
        return true;
    fl_text_add(chain->text, "%s", chain->lead);
    fl_place_text(chain->text, place);
    chain->lead = " < ";
    chain->wants_model = false;
    return --chain->left;
}

static void add_chain(const struct fl_source *source, fl_ref stack, struct chain chain)
{
    struct fl_place site;

    if (!fl_stack_call_site(source, stack, &site))
        return;
    if (site.runtime) {
        fl_text_add(chain.text, "%s", chain.lead);
        fl_place_text(chain.text, &site);
    } else {
        fl_stack_visit(source, stack, true, add_link, &chain);
    }
}

void fl_stack_chain(struct fl_text *text, const struct fl_source *source, const char *lead,
                    fl_ref stack, unsigned depth)
{
    add_chain(source, stack, (struct chain){text, lead, depth, false});
}

void fl_stack_brief(struct fl_text *text, const struct fl_source *source, const char *lead,
                    fl_ref stack)
{
    add_chain(source, stack, (struct chain){text, lead, 2, true});
}

static bool add_place_json(const struct fl_place *place, void *data)
{
    struct fl_text *text = data;

    fl_json_open(text, NULL, '{');
    fl_json_string(text, "function", place->location.function);
    fl_json_string(text, "file", place->location.file);
    fl_json_index(text, "line", place->location.line ? (int64_t)place->location.line : -1);
    fl_json_string(text, "module", place->module);
    if (place->python)
        fl_json_null(text, "offset");
    else
        fl_json_hex(text, "offset", place->offset);
    fl_json_close(text, '}');
    return true;
}

void fl_stack_json(struct fl_text *text, const char *key, const struct fl_source *source,
                   fl_ref stack)
{
    fl_json_open(text, key, '[');
    fl_stack_visit(source, stack, false, add_place_json, text);
    fl_json_close(text, ']');
}
