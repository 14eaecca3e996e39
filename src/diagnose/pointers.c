#include "diagnose/pointers.h"

#include "diagnose/suspects.h"

#include <stdlib.h>

#define NUMBA_ARRAY "Array<"

static void set_birth(struct fl_pointer *pointers, size_t count, uint64_t serial,
                      struct fl_site born)
{
    for (size_t i = 0; i < count; i++)
        if (pointers[i].argument.serial == serial)
            pointers[i].born = born;
}

void fl_births_find(const struct fl_record *record, struct fl_pointer *pointers, size_t count)
{
    static const enum fl_list lists[] = {FL_LIST_BLOCKS, FL_LIST_PAST_BLOCKS};
    struct fl_all_ranges all = {.record = record};
    struct fl_block block;

    for (struct fl_range range; fl_all_ranges_next(&all, &range);)
        set_birth(pointers, count, range.serial, range.born);
    for (size_t i = 0; i < FL_COUNT(lists); i++)
        for (struct fl_cursor cursor = fl_record_list(record, lists[i]);
             fl_cursor_copy_next(&cursor, &block);)
            set_birth(pointers, count, block.serial, block.born);
}

/* Structs hold dead words, and the end of one array is no pointer into the next. */
static bool is_meant(const struct fl_suspect *launch, const struct fl_argument *argument)
{
    bool stale = argument->ended && argument->ended < fl_suspect_bound_at(launch);

    return argument->serial &&
           ((launch->relation && argument->value == launch->argument.value) ||
            !(argument->flags & (FL_ARGUMENT_END | (stale ? FL_ARGUMENT_IN_STRUCT : 0))));
}

void fl_pointers_gather(const struct fl_evidence *evidence, struct fl_pointers *pointers)
{
    const struct fl_suspect *launch = &evidence->known->culprit.launch;
    const struct fl_scene *scene = launch->argument_count ? fl_scene_find(evidence) : NULL;
    const struct fl_argument *arguments;
    size_t count;

    if (!scene)
        return;
    arguments = fl_record_chunk(evidence->record, scene->arguments, sizeof *arguments, &count);
    count = fl_min(count, (size_t)launch->first_argument + launch->argument_count);
    for (size_t i = launch->first_argument; i < count; i++) {
        if (is_meant(launch, &arguments[i]) && pointers->count < FL_MAX_POINTERS)
            pointers->items[pointers->count++].argument = arguments[i];
        else
            pointers->more += is_meant(launch, &arguments[i]);
    }
    fl_births_find(evidence->record, pointers->items, pointers->count);
}

/* A log can lead `explain` to another kernel or line than the process found. */
struct fl_details fl_details_find(const struct fl_evidence *evidence)
{
    const struct fl_scene *scene = fl_scene_find(evidence);
    const struct fl_details *stored =
        scene ? fl_record_at(evidence->record, scene->details, sizeof *stored) : NULL;
    struct fl_details details = {0};

    if (stored && stored->kernel == evidence->known->culprit.launch.work.name)
        details = *stored;
    if (evidence->known->code.source == FL_CLUE_LOG)
        details.line_text = 0;
    return details;
}

const struct fl_lead *fl_lead_of(const struct fl_details *details, const struct fl_pointer *pointer)
{
    for (size_t i = 0; i < FL_MAX_LEADS; i++)
        if (details->leads[i].serial == pointer->argument.serial)
            return &details->leads[i];
    return NULL;
}

/* Numba passes "Array<float, 2, ...>" as five words, and a size and a stride for each dimension. */
static uint64_t parameters_for(struct fl_substring type, bool numba)
{
    const char *comma = memchr(type.start, ',', (size_t)type.length);

    return numba && comma && strncmp(type.start, NUMBA_ARRAY, strlen(NUMBA_ARRAY)) == 0
               ? 5 + 2 * strtoull(comma + 1, NULL, 10)
               : 1;
}

static bool may_be_pointer(const struct fl_pointers *pointers, unsigned index)
{
    for (size_t i = 0; i < pointers->count; i++)
        if (pointers->items[i].argument.index == index)
            return true;
    return pointers->more;
}

/* Triton leaves out each argument that is None or 1, which shifts the later ones. It also appends
 * up to two pointers to scratch memory, which are usually null. So no argument is missing only if
 * there is a parameter for every name, besides all that may be scratch.
 */
static bool triton_kept_all(const struct fl_diagnosis *diagnosis, size_t name_count)
{
    const struct fl_suspect *launch = &diagnosis->culprit.launch;
    unsigned scratch = launch->null_tail;

    if (may_be_pointer(&diagnosis->pointers, launch->parameter_count - 1 - scratch))
        scratch = 2;
    return name_count + scratch == launch->parameter_count;
}

/* The kernels that torch.compile generates take their tensors first, with "ptr" in their names,
 * and none of those is ever None.
 */
static bool is_inductor_tensor(const char *kernel, const char *names, unsigned index)
{
    static const char *const prefixes[] = {"triton_poi_", "triton_red_", "triton_per_"};
    bool generated = false;
    unsigned tensors = 0;

    for (size_t i = 0; i < FL_COUNT(prefixes); i++)
        generated |= strncmp(kernel, prefixes[i], strlen(prefixes[i])) == 0;
    for (struct fl_substring name; fl_next_parameter(&names, &name) &&
                                   memmem(name.start, (size_t)name.length, "ptr", strlen("ptr"));)
        tensors++;
    return generated && index < tensors;
}

/* Returns how many there are. */
static size_t pick(const char *list, size_t position, struct fl_substring *picked)
{
    size_t count = 0;

    for (struct fl_substring item; fl_next_parameter(&list, &item);)
        if (count++ == position)
            *picked = item;
    return count;
}

struct fl_declaration fl_declaration_of(const struct fl_source *source,
                                        const struct fl_diagnosis *diagnosis, unsigned index)
{
    const struct fl_suspect *launch = &diagnosis->culprit.launch;
    const char *kernel = fl_kernel_name(source, launch->work.name) ?: "";
    const char *names = fl_record_string(source->record, diagnosis->details.parameters) ?: "";
    const char *types = fl_kernel_parameters(kernel);
    bool numba = strstr(kernel, "[abi:v"), fits;
    size_t position = index, declared = 0, name_count;
    struct fl_declaration found = {0};
    struct fl_substring name = {0};
    uint64_t passed = 0;

    for (struct fl_substring type; fl_next_parameter(&types, &type); declared++) {
        if (passed <= index) {
            found.type = type;
            position = declared;
        }
        passed += parameters_for(type, numba);
    }
    if (index >= launch->parameter_count || (declared && passed != launch->parameter_count))
        return (struct fl_declaration){0};
    name_count = pick(names, position, &name);
    fits = name_count == (declared ?: launch->parameter_count);
    if (diagnosis->details.is_python && !declared)
        fits = strncmp(kernel, "_Z", 2) != 0 &&
               (triton_kept_all(diagnosis, name_count) || is_inductor_tensor(kernel, names, index));
    if (fits)
        found.name = name;
    return found;
}
