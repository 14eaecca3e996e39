#include "diagnose/frames.h"

#include "base/json.h"

#include <inttypes.h>
#include <string.h>

/* A stack's first frame is the driver's caller, so these are what lies between it and the user. */
/* clang-format off */
static const char *const runtime_modules[] = {
    "libc.so", "libc-", "libpthread", "libdl", "ld-linux", "libstdc++", "libgcc_s", "libgomp",
    "libffi", "libpython", "python3", "_ctypes", "libjulia",
    "libcuda.so", "libcudart", "libcublas", "libcudnn", "libcufft", "libcusolver", "libcusparse",
    "libnccl", "libze_", "libur_", "libumf", "libsycl", "libpi_", "libc10", "libtorch", "libfaultline",
};
static const char *const runtime_folders[] = {
    "/site-packages/", "/dist-packages/", "/lib/python3", "<frozen ",
};
static const char *const runtime_functions[] = {
    "libcudart_static_", "__cudart", "cudart::", "__libc_start",
};
/* clang-format on */

static bool starts_with_any(const char *name, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

/* What follows the installation's folder in a path; NULL if it is not an installed package's. */
static const char *in_package(const char *path)
{
    for (size_t i = 0; i < FL_COUNT(runtime_folders); i++) {
        const char *found = strstr(path, runtime_folders[i]);

        if (found)
            return i < 2 ? found + strlen(runtime_folders[i]) : basename(path);
    }
    return NULL;
}

static bool is_runtime(const struct fl_place *place)
{
    const char *function = place->location.function;

    if (place->python)
        return place->location.file && in_package(place->location.file);
    if (function && (strcmp(function, "_start") == 0 ||
                     starts_with_any(function, runtime_functions, FL_COUNT(runtime_functions))))
        return true;
    return place->module &&
           (in_package(place->module) || strcmp(basename(place->module), "python") == 0 ||
            starts_with_any(basename(place->module), runtime_modules, FL_COUNT(runtime_modules)));
}

static size_t stored_locations(const struct fl_record *record, const struct fl_frame *frame,
                               struct fl_location *locations)
{
    struct fl_cursor cursor = fl_record_list(record, FL_LIST_SYMBOLS);
    size_t count = 0;

    for (const struct fl_symbol *symbol;
         count < FL_MAX_INLINED && (symbol = fl_cursor_next(&cursor));) {
        if (memcmp(&symbol->frame, frame, sizeof *frame) == 0)
            locations[count++] =
                (struct fl_location){fl_record_string(record, symbol->function),
                                     fl_record_string(record, symbol->file), symbol->line};
        else if (count)
            break;
    }
    return count;
}

/* What the process itself resolved comes first, since it saw the binaries that ran. */
static size_t locate(const struct fl_source *source, const struct fl_frame *frame,
                     struct fl_location *locations)
{
    size_t count = stored_locations(source->record, frame, locations);

    if (!count && source->resolver && frame->where)
        count = source->resolver->locate(source->resolver, source->record, frame, locations);
    return count;
}

const char *fl_kernel_name(const struct fl_source *source, fl_ref name)
{
    struct fl_frame frame = {.type = FL_FRAME_KERNEL, .where = name};
    const char *mangled = fl_record_string(source->record, name);
    struct fl_location locations[FL_MAX_INLINED];

    if (mangled && strncmp(mangled, "_Z", 2) == 0 && locate(source, &frame, locations) &&
        locations[0].function)
        return locations[0].function;
    return mangled;
}

static const char *module_of(const struct fl_record *record, const struct fl_frame *frame)
{
    const struct fl_module *module = fl_record_at(record, frame->where, sizeof *module);

    return module ? fl_record_string(record, module->path) : NULL;
}

static bool is_in_runtime_module(const struct fl_record *record, const struct fl_frame *frame)
{
    return frame->type != FL_FRAME_PYTHON &&
           is_runtime(&(struct fl_place){.module = module_of(record, frame)});
}

/* `trim` leaves out the outermost runtime frames: libc's alone can take 0.1 s to name. */
static void visit_frames(const struct fl_source *source, fl_ref stack, bool trim,
                         bool (*visit)(const struct fl_place *place, void *data), void *data)
{
    const struct fl_record *record = source->record;
    size_t depth;
    const struct fl_frame *frames = fl_record_block(record, stack, sizeof *frames, &depth);

    depth = fl_min(depth, FL_MAX_FRAMES);
    while (trim && depth && is_in_runtime_module(record, &frames[depth - 1]))
        depth--;
    for (size_t i = 0; i < depth; i++) {
        struct fl_location locations[FL_MAX_INLINED] = {{0}};
        struct fl_place place = {.python = frames[i].type == FL_FRAME_PYTHON};
        size_t count = 1;

        if (place.python) {
            locations[0] = (struct fl_location){fl_record_string(record, frames[i].function),
                                                fl_record_string(record, frames[i].where),
                                                (uint32_t)frames[i].offset};
        } else {
            place.module = module_of(record, &frames[i]);
            place.offset = frames[i].offset;
            count = fl_max(1, locate(source, &frames[i], locations));
        }
        for (size_t inlined = 0; inlined < count; inlined++) {
            place.location = locations[inlined];
            place.runtime = is_runtime(&place);
            if (!visit(&place, data))
                return;
        }
    }
}

void fl_stack_visit(const struct fl_source *source, fl_ref stack,
                    bool (*visit)(const struct fl_place *place, void *data), void *data)
{
    visit_frames(source, stack, false, visit, data);
}

struct call_site {
    struct fl_place place;
    bool found;
};

static bool find_call_site(const struct fl_place *place, void *data)
{
    struct call_site *site = data;

    if (!site->found || !place->runtime || (place->python && !site->place.python))
        *site = (struct call_site){*place, true};
    return place->runtime;
}

bool fl_stack_call_site(const struct fl_source *source, fl_ref stack, struct fl_place *place)
{
    struct call_site site = {0};

    fl_stack_visit(source, stack, find_call_site, &site);
    *place = site.place;
    return site.found;
}

void fl_place_text(struct fl_text *text, const struct fl_place *place)
{
    const struct fl_location *at = &place->location;
    const char *package = at->file && place->python ? in_package(at->file) : NULL;

    if (at->function)
        fl_text_add(text, "%.*s%s (", fl_utf8_fit(at->function, 160), at->function,
                    strlen(at->function) > 160 ? "..." : "");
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
    bool python_seen;
    unsigned folded;   /* runtime frames since the last line */
    const char *first; /* where the first of them is */
};

static void print_folded(struct printer *printer)
{
    if (printer->folded)
        fl_text_add(printer->text, "%*s... %u frame%s in %.*s%s\n", printer->indent, "",
                    printer->folded, printer->folded == 1 ? "" : "s",
                    (int)strcspn(printer->first, "/"), printer->first,
                    printer->folded == 1 ? "" : " and other runtime code");
    printer->folded = 0;
}

static bool print_place(const struct fl_place *place, void *data)
{
    struct printer *printer = data;
    /* The innermost Python frame names the operation, such as empty_cache, whoever wrote it. */
    bool telling = place->python && !printer->python_seen;

    printer->python_seen |= place->python;
    if (printer->fold && place->runtime && !telling) {
        if (!printer->folded++)
            printer->first = place->python   ? in_package(place->location.file)
                             : place->module ? basename(place->module)
                                             : "?";
        return true;
    }
    print_folded(printer);
    fl_text_add(printer->text, "%*s", printer->indent, "");
    fl_place_text(printer->text, place);
    fl_text_add(printer->text, "\n");
    return true;
}

void fl_stack_text(struct fl_text *text, const struct fl_source *source, fl_ref stack, int indent)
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
    visit_frames(source, stack, printer.fold, print_place, &printer);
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
    fl_stack_visit(source, stack, add_place_json, text);
    fl_json_close(text, ']');
}
