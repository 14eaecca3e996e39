#include "render/render.h"

#include "base/json.h"
#include "diagnose/blocks.h"
#include "record/names.h"

#include <inttypes.h>

const char *fl_birth_verb(const struct fl_range *range)
{
    switch (range->kind) {
    case FAULTLINE_KIND_MAPPING:
    case FAULTLINE_KIND_EXTERNAL:
        return "mapped";
    case FAULTLINE_KIND_RESERVATION:
        return "reserved";
    case FAULTLINE_KIND_REGISTERED:
        return "registered";
    case FAULTLINE_KIND_IPC:
        return "opened";
    default:
        return "allocated";
    }
}

const char *fl_end_verb(const struct fl_range *range)
{
    if (range->flags & FL_RANGE_WITH_CONTEXT)
        return "released with its context";
    switch (range->kind) {
    case FAULTLINE_KIND_MAPPING:
        return "unmapped";
    case FAULTLINE_KIND_REGISTERED:
        return "unregistered";
    case FAULTLINE_KIND_IPC:
        return "closed";
    default:
        return "freed";
    }
}

const char *fl_free_policy(const struct fl_range *range)
{
    return range->flags & FL_RANGE_BLOCKING   ? "blocking"
           : range->flags & FL_RANGE_DEFERRED ? "deferring"
                                              : NULL;
}

void fl_range_text(struct fl_text *text, const struct fl_source *source,
                   const struct fl_range *range)
{
    const char *tag = fl_record_string(source->record, range->tag);

    fl_text_add(text, "%s of %s", fl_bytes(range->size).s, fl_kind_phrase(range->kind));
    if (range->kind != FL_KIND_PHYSICAL)
        fl_text_add(text, " at 0x%" PRIx64, range->base);
    if (tag)
        fl_text_add(text, " (\"%s\")", tag);
}

void fl_site_text(struct fl_text *text, const struct fl_source *source, const char *verb,
                  const struct fl_site *site, int indent)
{
    fl_text_add(text, "%*s%s by %s at\n", indent, "", verb,
                fl_record_name(source->record, site->call));
    fl_stack_text(text, source, site->stack, indent + 2);
}

/* A segment's stacks only show who made the pool grow or emptied it, which is seldom the bug. */
static void add_segment(struct fl_text *text, const struct fl_source *source,
                        const struct fl_range *range, int indent)
{
    struct fl_place place;

    fl_text_add(text, "%*sthat is a segment of the allocator's pool", indent, "");
    if (range->ended.time && !(range->flags & FL_RANGE_UNSEEN) &&
        fl_stack_call_site(source, range->ended.stack, &place)) {
        fl_text_add(text, ", which gave it back in ");
        fl_place_text(text, &place);
    }
    fl_text_add(text, "\n");
}

void fl_life_text(struct fl_text *text, const struct fl_source *source,
                  const struct fl_range *range, int indent)
{
    const struct fl_allocator *pool = fl_pool_of(source->record, range);

    if (range->flags & FL_RANGE_POOLED) {
        if (!(range->flags & FL_RANGE_ONE_BLOCK))
            add_segment(text, source, range, indent);
        if (!source->all_frames)
            return;
    } else if (pool) {
        fl_text_add(
            text,
            "%*sunless its cache is off, that is %s's pool, and these stacks are the pool's:\n",
            indent, "", pool->title);
    }
    fl_site_text(text, source, fl_birth_verb(range), &range->born, indent);
    if (range->state != FL_STATE_ENDED && range->state != FL_STATE_ENDING)
        return;
    if (range->flags & FL_RANGE_UNSEEN) {
        fl_text_add(text, "%*s%s by a call that faultline did not see\n", indent, "",
                    fl_end_verb(range));
        return;
    }
    fl_text_add(text, "%*s%s by %s", indent, "", fl_end_verb(range),
                fl_record_name(source->record, range->ended.call));
    if (fl_free_policy(range))
        fl_text_add(text, " with the %s policy", fl_free_policy(range));
    fl_text_add(text, " at\n");
    fl_stack_text(text, source, range->ended.stack, indent + 2);
}

void fl_failure_text(struct fl_text *text, const struct fl_source *source,
                     const struct fl_failure *failure)
{
    fl_text_add(text, "  an earlier %s of ", fl_record_name(source->record, failure->site.call));
    if (failure->address)
        fl_text_add(text, "0x%" PRIx64, failure->address);
    else
        fl_text_add(text, "%s", fl_bytes(failure->size).s);
    fl_text_add(text, " failed with %s at\n", fl_result_name(failure->platform, failure->result).s);
    fl_stack_text(text, source, failure->site.stack, 4);
}

void fl_failure_json(struct fl_text *text, const char *key, const struct fl_source *source,
                     const struct fl_failure *failure)
{
    if (!failure->site.time) {
        fl_json_null(text, key);
        return;
    }
    fl_json_open(text, key, '{');
    fl_json_string(text, "call", fl_record_string(source->record, failure->site.call));
    fl_json_hex(text, "address", failure->address);
    fl_json_int(text, "result", failure->result);
    fl_stack_json(text, "at", source, failure->site.stack);
    fl_json_close(text, '}');
}

static bool end_was_seen(const struct fl_range *range)
{
    return (range->state == FL_STATE_ENDED || range->state == FL_STATE_ENDING) &&
           !(range->flags & FL_RANGE_UNSEEN);
}

static void add_devices_json(struct fl_text *text, const char *key, uint32_t mask)
{
    fl_json_open(text, key, '[');
    for (int device = 0; device < 31; device++)
        if (mask & fl_device_bit(device))
            fl_json_int(text, NULL, device);
    fl_json_close(text, ']');
}

void fl_range_json(struct fl_text *text, const char *key, const struct fl_source *source,
                   const struct fl_range *range)
{
    const struct fl_record *record = source->record;

    if (!range->serial) {
        fl_json_null(text, key);
        return;
    }
    fl_json_open(text, key, '{');
    fl_json_hex(text, "base", range->base);
    fl_json_uint(text, "size", range->size);
    fl_json_string(text, "platform", fl_platform_name(range->platform));
    fl_json_string(text, "kind", fl_kind_name(range->kind));
    fl_json_index(text, "device", range->device);
    fl_json_string(text, "tag", fl_record_string(record, range->tag));
    fl_json_bool(text, "live", range->state != FL_STATE_ENDED && range->state != FL_STATE_ENDING);
    fl_json_bool(text, "guarded", range->flags & FL_RANGE_GUARDED);
    fl_json_bool(text, "pooled", range->flags & FL_RANGE_POOLED);
    fl_json_string(text, "allocated_by", fl_record_string(record, range->born.call));
    fl_json_string(text, "freed_by",
                   fl_record_string(record, end_was_seen(range) ? range->ended.call : 0));
    fl_json_string(text, "free_policy", fl_free_policy(range));
    if (range->kind == FAULTLINE_KIND_MAPPING && fl_platform(range->platform)->access_per_device) {
        add_devices_json(text, "readers", range->readers);
        add_devices_json(text, "writers", range->writers);
    }
    if (fl_platform(range->platform)->has_residency)
        add_devices_json(text, "resident_on", range->resident);
    fl_json_close(text, '}');
}

void fl_life_json(struct fl_text *text, const struct fl_source *source,
                  const struct fl_range *range)
{
    fl_stack_json(text, "allocated_at", source, range->born.stack);
    fl_stack_json(text, "freed_at", source, end_was_seen(range) ? range->ended.stack : 0);
}
