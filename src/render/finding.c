#include "base/json.h"
#include "diagnose/suppressions.h"
#include "record/names.h"
#include "render/misuse.h"
#include "render/overrun.h"
#include "render/render.h"

#include <inttypes.h>

/* A finding reads: CALL `before` WHAT IT NAMED `after` THE EARLIER RANGE. */
/* clang-format off */
static const struct {
    const char *before, *after, *advice;
} sentences[FL_FINDING_COUNT] = {
    [FL_FINDING_DOUBLE_MAP] = {"of", "overlaps",
        "unmap the old mapping first, and check that the unmap succeeds"},
    [FL_FINDING_DOUBLE_FREE] = {"of", "releases what is already gone:", NULL},
    [FL_FINDING_INTERIOR_FREE] = {"of", "points inside",
        "pass the pointer that the allocation returned"},
    [FL_FINDING_WRONG_FREE] = {"of", "is the wrong function for", NULL},
    [FL_FINDING_PARTIAL_UNMAP] = {"of", "cuts through",
        "unmap whole mappings"},
    [FL_FINDING_UNMAP_NOTHING] = {"of", "found nothing mapped; last there was", NULL},
    [FL_FINDING_MAP_OUTSIDE_RESERVATION] = {"of", "does not fit in", NULL},
    [FL_FINDING_FREE_WHILE_MAPPED] = {"of", "leaves behind",
        "unmap first"},
    [FL_FINDING_RESIDENCY_FAILED] = {"could not make resident", NULL,
        "the memory is allocated, but a kernel that reads it may fault"},
    [FL_FINDING_ADDRESS_COLLISION] = {"was given", "which overlaps another platform's", NULL},
    [FL_FINDING_GUARD_OVERRUN] = {NULL, NULL,
        "a smaller FAULTLINE_GUARD_ALIGN, or the other FAULTLINE_GUARD_SIDE, makes that write fault"},
    [FL_FINDING_GUARD_IPC] = {"cannot export", "because guard mode serves",
        "leave such allocations out with FAULTLINE_GUARD_MIN or FAULTLINE_GUARD_MAX, "
        "or set FAULTLINE_GUARD=off"},
    [FL_FINDING_DOUBLE_REGISTER] = {"of", "overlaps",
        "unregister or close the earlier one first; freeing or unmapping its memory does not"},
};
/* clang-format on */

static void add_sentence(struct fl_text *text, const struct fl_source *source,
                         const struct fl_finding *finding, unsigned type)
{
    fl_text_add(text, "%s: %s %s ", fl_finding_name(finding->type),
                fl_record_name(source->record, finding->site.call), sentences[type].before);
    if (finding->size)
        fl_text_add(text, "%s at ", fl_bytes(finding->size).s);
    fl_text_add(text, "%s0x%" PRIx64, finding->earlier.kind == FL_KIND_PHYSICAL ? "handle " : "",
                finding->address);
    if (type == FL_FINDING_RESIDENCY_FAILED) {
        fl_text_add(text, " on %s", fl_device_name(finding->platform, finding->device).s);
    } else if (finding->earlier.serial) {
        fl_text_add(text, " %s ", sentences[type].after);
        fl_range_text(text, source, &finding->earlier);
    } else {
        fl_text_add(text, type == FL_FINDING_UNMAP_NOTHING ? " found nothing mapped"
                                                           : " is in no reservation");
    }
    fl_text_add(text, "\n");
}

static void add_call(struct fl_text *text, const struct fl_source *source,
                     const struct fl_finding *finding, unsigned type)
{
    add_sentence(text, source, finding, type);
    if (finding->result)
        fl_text_add(text, "  the result was %s\n",
                    fl_result_name(finding->platform, finding->result).s);
    fl_text_add(text, "  called at\n");
    fl_stack_text(text, source, finding->site.stack, 4);
    if (finding->earlier.serial && finding->earlier.born.time != finding->site.time)
        fl_life_text(text, source, &finding->earlier, 2);
    if (finding->failed.site.time)
        fl_failure_text(text, source, &finding->failed);
}

static void add_leak(struct fl_text *text, const struct fl_source *source,
                     const struct fl_finding *finding)
{
    fl_text_add(text, "%s: %s of %s in %" PRIu64 " %s%s was never freed, on %s\n",
                fl_finding_name(finding->type), fl_bytes(finding->size).s,
                finding->earlier.serial ? fl_kind_phrase(finding->earlier.kind) : "pooled memory",
                finding->count, finding->earlier.serial ? "allocation" : "block",
                finding->count == 1 ? "" : "s",
                fl_device_name(finding->platform, finding->device).s);
    fl_site_text(text, source, "allocated", &finding->site, 2);
}

static const char *advice_for(const struct fl_source *source, const struct fl_finding *finding)
{
    return fl_finding_names_work(finding->type)
               ? fl_misuse_advice(source, finding)
               : sentences[finding->type % FL_FINDING_COUNT].advice;
}

void fl_finding_text(struct fl_text *text, const struct fl_source *source,
                     const struct fl_finding *finding)
{
    unsigned type = finding->type % FL_FINDING_COUNT;

    if (fl_finding_names_work(type))
        fl_misuse_text(text, source, finding);
    else if (type == FL_FINDING_GUARD_OVERRUN)
        fl_overrun_text(text, source, finding);
    else if (type == FL_FINDING_LEAK)
        add_leak(text, source, finding);
    else
        add_call(text, source, finding, type);
    if (advice_for(source, finding) && type != FL_FINDING_GUARD_OVERRUN)
        fl_text_add(text, "  %s\n", advice_for(source, finding));
    fl_text_add(text, "  to suppress it: ");
    fl_suppression_for(text, source, finding);
    fl_text_add(text, "\n");
}

void fl_finding_json(struct fl_text *text, const struct fl_source *source,
                     const struct fl_finding *finding)
{
    struct fl_text suppression = {0};

    fl_json_string(text, "finding", fl_finding_name(finding->type));
    fl_json_string(text, "call", fl_record_string(source->record, finding->site.call));
    fl_json_string(text, "platform", fl_platform_name(finding->platform));
    fl_json_index(text, "device", finding->device);
    fl_json_hex(text, "address", finding->address);
    fl_json_uint(text, "size", finding->size);
    fl_json_int(text, "result", finding->result);
    fl_stack_json(text, "at", source, finding->site.stack);
    fl_range_json(text, "range", source, &finding->earlier);
    fl_life_json(text, source, &finding->earlier);
    fl_failure_json(text, "failed_call", source, &finding->failed);
    fl_json_bool(text, "certain", fl_finding_is_certain(finding));
    if (finding->type == FL_FINDING_GUARD_OVERRUN)
        fl_overrun_json(text, source, finding);
    if (fl_finding_names_work(finding->type))
        fl_misuse_json(text, source, finding);
    fl_json_string(text, "advice", advice_for(source, finding));
    fl_suppression_for(&suppression, source, finding);
    fl_json_string(text, "suppression", suppression.data);
    fl_text_free(&suppression);
}
