#include "diagnose/places.h"

#include <stdio.h>
#include <string.h>

/* nvcc defines a host function under each kernel's name, on the kernel's own line. It calls a stub
 * whose name contains that name.
 */
static bool is_host_stub(const char *function, const char *callee)
{
    char name[128];
    size_t end = strcspn(function, "<("), start = end;

    while (start && !strchr(": ", function[start - 1]))
        start--;
    snprintf(name, sizeof name, "%.*s", (int)(end - start), function + start);
    return *name && callee && strstr(callee, "__device_stub_") && strstr(callee, name);
}

static bool is_runtime(const struct fl_place *place)
{
    const char *function = place->location.function;

    if (place->python)
        return place->location.file &&
               (fl_path_in_package(place->location.file) || fl_is_generated(place->location.file));
    return (function && fl_is_runtime_function(function)) ||
           (place->module && fl_is_runtime_module(place->module));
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

/* Code that a package has made with exec(), as Inductor does for each kernel's launcher. */
static bool is_made_by_package(const struct fl_record *record, const struct fl_place *place,
                               const struct fl_frame *caller)
{
    return place->python && strcmp(place->location.file ?: "", "<string>") == 0 &&
           caller->type == FL_FRAME_PYTHON &&
           fl_path_in_package(fl_record_name(record, caller->where));
}

void fl_stack_visit(const struct fl_source *source, fl_ref stack, bool trim,
                    bool (*visit)(const struct fl_place *place, void *data), void *data)
{
    const struct fl_record *record = source->record;
    const char *callee = NULL;
    size_t depth;
    const struct fl_frame *frames = fl_record_chunk(record, stack, sizeof *frames, &depth);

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
            place.runtime = is_runtime(&place) || (place.location.function &&
                                                   is_host_stub(place.location.function, callee));
            place.runtime |= i + 1 < depth && is_made_by_package(record, &place, &frames[i + 1]);
            callee = place.location.function;
            if (!visit(&place, data))
                return;
        }
    }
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

    fl_stack_visit(source, stack, false, find_call_site, &site);
    *place = site.place;
    return site.found;
}

static uint64_t mix_string(uint64_t hash, const char *string)
{
    return fl_mix(hash, string ? fl_hash_bytes(string, strlen(string)) : 0);
}

uint64_t fl_place_hash(const struct fl_place *place)
{
    uint64_t hash = mix_string(0, place->location.function);

    if (place->location.line)
        return fl_mix(mix_string(hash, place->location.file), place->location.line);
    /* Nodes may hold their copies of a program in different folders. */
    return fl_mix(mix_string(hash, place->module ? basename(place->module) : NULL), place->offset);
}

static bool mix_line(const struct fl_place *place, void *data)
{
    uint64_t *hash = data;

    if (place->python || !place->runtime)
        *hash = fl_mix(*hash, fl_place_hash(place));
    return true;
}

uint64_t fl_stack_lines(const struct fl_source *source, fl_ref stack)
{
    uint64_t hash = 0;

    fl_stack_visit(source, stack, true, mix_line, &hash);
    return hash ?: stack;
}

struct callers {
    uint64_t hash;
    unsigned left;
};

static bool mix_caller(const struct fl_place *place, void *data)
{
    struct callers *callers = data;

    if (place->runtime)
        return true;
    callers->hash = fl_mix(callers->hash, fl_place_hash(place));
    return --callers->left;
}

uint64_t fl_stack_callers(const struct fl_source *source, fl_ref stack, unsigned depth)
{
    struct callers callers = {.left = depth};
    struct fl_place site;

    fl_stack_visit(source, stack, true, mix_caller, &callers);
    if (callers.left == depth && fl_stack_call_site(source, stack, &site))
        return fl_place_hash(&site);
    return callers.hash;
}

const struct fl_allocator *fl_stack_allocator(const struct fl_record *record, fl_ref stack)
{
    size_t depth;
    const struct fl_frame *frames = fl_record_chunk(record, stack, sizeof *frames, &depth);

    for (size_t i = 0; i < fl_min(depth, FL_MAX_FRAMES); i++) {
        const char *path = frames[i].type == FL_FRAME_NATIVE ? module_of(record, &frames[i]) : NULL;

        for (const struct fl_allocator *known = fl_allocators; path && known->title; known++)
            if (strstr(path, known->module))
                return known;
    }
    return NULL;
}
