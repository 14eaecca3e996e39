#include "diagnose/advice.h"
#include "diagnose/notes.h"
#include "record/names.h"
#include "render/block.h"
#include "render/culprit.h"
#include "render/render.h"
#include "render/work.h"

#include <inttypes.h>

struct report {
    struct fl_text *text;
    const struct fl_source *source;
    const struct fl_diagnosis *diagnosis;
};

static void add_touch(const struct report *report)
{
    static const char *const touches[] = {"an access", "a read", "a write", "an atomic access"};
    const struct fl_fault *fault = &report->diagnosis->fault;

    fl_text_add(report->text, "  %s", touches[fault->touch % FL_COUNT(touches)]);
    if (fault->platform)
        fl_text_add(report->text, " on %s", fl_device_name(fault->platform, fault->device).s);
    fl_text_add(report->text, " touched %s0x%" PRIx64 ",\n",
                fault->type == FL_FAULT_PAGE ? "page " : "", fault->address);
}

static void add_age(const struct report *report, const struct fl_site *site)
{
    uint64_t now = report->diagnosis->fault.noticed.time;

    if (site->time && now > site->time)
        fl_text_add(report->text, " %s earlier", fl_duration(now - site->time).s);
}

static void add_devices(struct fl_text *text, const struct fl_range *range, uint32_t mask)
{
    const char *separator = "";

    for (int device = 0; device < 31; device++) {
        if (mask & fl_device_bit(device)) {
            fl_text_add(text, "%s%s", separator, fl_device_name(range->platform, device).s);
            separator = ", ";
        }
    }
    if (mask & fl_device_bit(FAULTLINE_NO_DEVICE))
        fl_text_add(text, "%sthe host", separator);
}

static void add_access(const struct report *report, const struct fl_range *range)
{
    unsigned platform = report->diagnosis->fault.platform;

    if (platform && platform != range->platform) {
        fl_text_add(report->text, " that belongs to %s", fl_platform_name(range->platform));
    } else if (!range->readers) {
        fl_text_add(report->text, " to which no device has access");
    } else {
        fl_text_add(report->text, " to which access was given only for ");
        add_devices(report->text, range, range->readers);
    }
}

static void add_state(const struct report *report, const struct fl_range *range)
{
    struct fl_text *text = report->text;

    switch (report->diagnosis->verdict) {
    case FL_VERDICT_USE_AFTER_FREE:
    case FL_VERDICT_USE_AFTER_UNMAP:
        if (range->state != FL_STATE_ENDED) {
            if (range->kind == FAULTLINE_KIND_IPC)
                fl_text_add(text, " that is stale: its exporter had let go of it");
            break;
        }
        fl_text_add(text, " that was %s", fl_end_verb(range));
        if (range->kind == FAULTLINE_KIND_GRAPH)
            fl_text_add(text, " by a graph");
        else if (!(range->flags & FL_RANGE_UNSEEN))
            add_age(report, &range->ended);
        break;
    case FL_VERDICT_NOT_MAPPED:
        fl_text_add(text, ", where nothing was mapped");
        break;
    case FL_VERDICT_NO_ACCESS:
        add_access(report, range);
        break;
    case FL_VERDICT_READ_ONLY:
        fl_text_add(text, " that is read-only");
        break;
    case FL_VERDICT_NOT_RESIDENT:
        fl_text_add(text, range->evicted ? " that was evicted" : " that was never made resident");
        add_age(report, &range->changed);
        break;
    case FL_VERDICT_DANGLING_MAPPING:
        fl_text_add(text, " whose physical memory was taken away");
        add_age(report, &range->changed);
        break;
    case FL_VERDICT_WRONG_DEVICE:
        fl_text_add(text, " on %s, to which %s has no peer access",
                    fl_device_name(range->platform, range->device).s,
                    fl_device_name(range->platform, report->diagnosis->fault.device).s);
        break;
    case FL_VERDICT_LIVE:
        fl_text_add(text, range->kind == FAULTLINE_KIND_IPC ? " that may be stale"
                                                            : " that was not seen to be freed");
        break;
    default:
        if (report->diagnosis->page.state == FL_PAGE_GUARD)
            fl_text_add(text, ", on its guard");
    }
}

/* "12 KiB into", or "4 KiB past the end of", and the range. */
static void add_position(const struct report *report, const struct fl_range *range)
{
    const struct fl_fault *fault = &report->diagnosis->fault;
    uint64_t last = fault->address | (fault->type == FL_FAULT_PAGE ? FL_FAULT_PAGE_SIZE - 1 : 0);
    uint64_t range_last = fl_range_last(range);
    struct fl_text *text = report->text;

    if (last < range->base && range->base - last == 1)
        fl_text_add(text, "just before the start of ");
    else if (last < range->base)
        fl_text_add(text, "%s before the start of ", fl_bytes(range->base - last - 1).s);
    else if (fault->address > range_last && fault->address - range_last == 1)
        fl_text_add(text, "just past the end of ");
    else if (fault->address > range_last)
        fl_text_add(text, "%s past the end of ", fl_bytes(fault->address - range_last - 1).s);
    else if (strcmp(fl_bytes(fault->address - fl_min(range->base, fault->address)).s,
                    fl_bytes(range->size).s) == 0)
        fl_text_add(text, "%s before the end of ", fl_bytes(range_last - fault->address + 1).s);
    else if (fault->address > range->base)
        fl_text_add(text, "%s into ", fl_bytes(fault->address - range->base).s);
    else
        fl_text_add(text, "at the start of ");
    fl_range_text(text, report->source, range);
}

static void add_blamed_range(const struct report *report)
{
    const struct fl_range *range = &report->diagnosis->range;
    enum fl_verdict verdict = report->diagnosis->verdict;
    const char *change = verdict == FL_VERDICT_DANGLING_MAPPING ? "physical memory destroyed"
                         : verdict == FL_VERDICT_NOT_RESIDENT && range->evicted ? "evicted"
                         : verdict == FL_VERDICT_NO_ACCESS || verdict == FL_VERDICT_READ_ONLY
                             ? "last changed"
                             : NULL;

    fl_text_add(report->text, "  ");
    add_position(report, range);
    add_state(report, range);
    fl_text_add(report->text, "\n");
    fl_life_text(report->text, report->source, range, 2);
    if (change && range->changed.time)
        fl_site_text(report->text, report->source, change, &range->changed, 2);
}

static void add_what_happened(const struct report *report)
{
    const struct fl_diagnosis *diagnosis = report->diagnosis;
    const struct fl_fault *fault = &diagnosis->fault;
    const char *name = fl_record_string(report->source->record, diagnosis->page.region.name);
    struct fl_text *text = report->text;

    if (fl_fault_has_address(fault))
        add_touch(report);
    if (diagnosis->range.serial)
        add_blamed_range(report);
    else if (diagnosis->verdict == FL_VERDICT_NULL_POINTER)
        fl_text_add(text, "  which is a null pointer, or a small offset from one\n");
    else if (diagnosis->verdict == FL_VERDICT_HOST_POINTER)
        fl_text_add(text, "  which is ordinary host memory of the process (%s)\n",
                    name ? name : "anonymous, as from malloc");
    else if (fl_fault_has_address(fault))
        fl_text_add(text, "  which is in no memory that faultline knows of\n");
    else if (fault->type != FL_FAULT_OTHER)
        fl_text_add(text, "  the GPU failed, and the address is unknown%s%s\n",
                    *fault->detail ? ": " : "", fault->detail);
}

static void add_call_site(const struct report *report, const char *verb, const struct fl_site *site)
{
    struct fl_place place;

    fl_text_add(report->text, ", %s by %s", verb,
                fl_record_name(report->source->record, site->call));
    if (fl_stack_call_site(report->source, site->stack, &place)) {
        fl_text_add(report->text, " in ");
        fl_place_text(report->text, &place);
    }
}

/* A runner-up, on one line. */
static void add_other(const struct report *report, const char *label, const struct fl_range *range)
{
    fl_text_add(report->text, "  %s%s: ", label,
                range->flags & FL_RANGE_POOLED ? ", a pool's segment" : "");
    fl_range_text(report->text, report->source, range);
    add_call_site(report, fl_birth_verb(range), &range->born);
    if (range->state == FL_STATE_ENDED && !(range->flags & FL_RANGE_UNSEEN)) {
        add_call_site(report, fl_end_verb(range), &range->ended);
        add_age(report, &range->ended);
    }
    fl_text_add(report->text, "\n");
}

/* An index of 32 bits, into elements of 16 bytes, reaches this far. */
static bool is_worth_naming(const struct fl_range *neighbour, uint64_t address)
{
    const uint64_t reach = 64 * FL_GIB;

    return neighbour->serial && !(neighbour->flags & FL_RANGE_POOLED) &&
           (address < neighbour->base ? neighbour->base - address <= reach
                                      : address - neighbour->base <= neighbour->size + reach);
}

static void add_runners_up(const struct report *report)
{
    const struct fl_diagnosis *diagnosis = report->diagnosis;
    const struct fl_page *page = &diagnosis->page;
    uint64_t blamed = diagnosis->range.serial;
    bool addressed = fl_fault_has_address(&diagnosis->fault);
    struct fl_text *text = report->text;

    for (size_t i = 0; i < page->live_count; i++)
        if (page->live[i].serial != blamed)
            add_other(report, "also on this page", &page->live[i]);
    if (page->live_total > page->live_count)
        fl_text_add(text, "  and %" PRIu64 " more on this page\n",
                    page->live_total - page->live_count);
    /* Who grew or emptied a pool says nothing about a pointer. */
    for (const struct fl_range *past = page->past; past < page->past + page->past_count; past++)
        if (past->serial != blamed && (!addressed || !(past->flags & FL_RANGE_POOLED)))
            add_other(report, addressed ? "earlier owner of the page" : "recently released", past);
    for (size_t i = 0; page->owner.serial != blamed && !diagnosis->blocks.is_ambiguous &&
                       i < diagnosis->blocks.earlier_count;
         i++) {
        fl_text_add(text, "  earlier owner of the page: ");
        fl_block_text(text, report->source, &diagnosis->blocks.earlier[i]);
        fl_block_life_brief(text, report->source, &diagnosis->blocks.earlier[i]);
        fl_text_add(text, "\n");
    }
    if (addressed && page->past_total > page->past_count && !(page->past->flags & FL_RANGE_POOLED))
        fl_text_add(text, "  and %" PRIu64 " owners before those\n",
                    page->past_total - page->past_count);
    if (page->reservation.serial && page->reservation.serial != blamed)
        add_other(report, "inside", &page->reservation);
    /* If the kernel is certain, its own pointers are better guesses. */
    if (is_worth_naming(&page->neighbour, diagnosis->fault.address) &&
        (diagnosis->verdict == FL_VERDICT_NOT_MAPPED ||
         (diagnosis->verdict == FL_VERDICT_UNTRACKED && !page->history_dropped &&
          !(diagnosis->culprit.certain && diagnosis->pointers.count)))) {
        fl_text_add(text, "  the nearest live memory may be unrelated: the page is ");
        add_position(report, &page->neighbour);
        fl_text_add(text, "\n");
        fl_life_text(text, report->source, &page->neighbour, 4);
    }
    for (size_t i = 0; i < diagnosis->failed.count; i++)
        if (diagnosis->failed.calls[i].site.time != diagnosis->failed.first.site.time)
            fl_failure_text(text, report->source, &diagnosis->failed.calls[i]);
}

static void add_launches(const struct report *report, const char *label,
                         const struct fl_launches *launches)
{
    if (!launches->count)
        return;
    fl_text_add(report->text, launches->total == 1 ? "  %s: " : "  %s, latest first:\n", label);
    for (size_t i = 0; i < launches->count; i++) {
        fl_text_add(report->text, "%s", launches->total == 1 ? "" : "    ");
        fl_work_text(report->text, report->source, &launches->work[i]);
        if (launches->work[i].flags & FL_WORK_MET_FAULT)
            fl_text_add(report->text, ", whose launch returned the error");
        fl_text_add(report->text, "\n");
    }
    if (launches->total > launches->count)
        fl_text_add(report->text, "    and %s%" PRIu64 " more\n", launches->more ? "at least " : "",
                    launches->total - launches->count);
}

static void add_notes(const struct report *report)
{
    struct fl_notes notes;

    fl_notes_gather(report->source->record, report->diagnosis, &notes);
    for (size_t i = 0; i < notes.count; i++)
        if (!notes.items[i].text.failed)
            fl_text_add(report->text, "  note: %s\n", notes.items[i].text.data);
    fl_notes_free(&notes);
}

void fl_advice_text(struct fl_text *text, const struct fl_record *record,
                    const struct fl_diagnosis *diagnosis)
{
    struct fl_text next_step = {0};

    fl_next_step(&next_step, record, diagnosis);
    fl_text_add(text, "  blame: %s; kind: %s\n", fl_blame_name(diagnosis->cause.blame),
                diagnosis->cause.kind);
    fl_text_add(text, "  likely cause: %s\n", diagnosis->cause.text);
    if (!next_step.failed)
        fl_text_add(text, "  next step: %s\n", next_step.data);
    fl_text_free(&next_step);
}

/* The list of suspects replaces these, unless it matters whether a launch came before a free. */
static void add_launches_around(const struct report *report)
{
    const struct fl_diagnosis *diagnosis = report->diagnosis;
    const struct fl_work *wait = &diagnosis->wait_elsewhere;
    bool turned = fl_diagnosis_turning_point(diagnosis);

    if (diagnosis->lost_under_work)
        add_launches(report, "unfinished at that moment", &diagnosis->unfinished);
    if (diagnosis->lost_under_work && wait->type)
        fl_text_add(report->text, "  %s had waited for %s, and that work was on %s\n",
                    fl_record_name(report->source->record, wait->site.call),
                    fl_device_name(wait->platform, wait->device).s,
                    fl_device_name(wait->platform, diagnosis->unfinished.work->device).s);
    if (!diagnosis->suspects.count ||
        (turned && diagnosis->since.total <= (diagnosis->culprit.known_by ? 1 : FL_MAX_LATEST) &&
         !diagnosis->blocks.block.serial))
        add_launches(report, turned ? "launched since then" : "launched before the fault",
                     &diagnosis->since);
}

const char *fl_headline(const struct fl_diagnosis *diagnosis)
{
    return diagnosis->verdict == FL_VERDICT_NOT_A_PAGE_FAULT &&
                   fl_error_of_kind(diagnosis->cause.kind)
               ? diagnosis->cause.kind
               : fl_verdict_name(diagnosis->verdict);
}

void fl_diagnosis_text(struct fl_text *text, const struct fl_source *source,
                       const struct fl_diagnosis *diagnosis)
{
    const struct report report = {text, source, diagnosis};
    const struct fl_fault *fault = &diagnosis->fault;

    fl_text_add(text, "GPU %sfault: %s\n",
                fl_fault_has_address(fault) && !*fault->detail ? "page " : "",
                fl_headline(diagnosis));
    if (diagnosis->code.source != FL_CLUE_ASSERTION &&
        (fl_fault_has_address(fault) ? *fault->detail : fault->type == FL_FAULT_OTHER))
        fl_text_add(text, "  this was %s\n",
                    *fault->detail ? fault->detail : "another kind of error");
    if (diagnosis->failed.first.site.time)
        fl_failure_text(text, source, &diagnosis->failed.first);
    fl_culprit_text(text, source, diagnosis);
    fl_fault_blocks_text(text, source, diagnosis);
    add_what_happened(&report);
    add_launches_around(&report);
    add_runners_up(&report);
    if (fault->noticed.call || (fault->result && fault->noticed.time)) {
        fl_text_add(text, "  the error was %s", fl_result_name(fault->platform, fault->result).s);
        if (fault->noticed.call)
            add_call_site(&report, "returned", &fault->noticed);
        fl_text_add(text, "\n");
    }
    add_notes(&report);
    fl_advice_text(text, source->record, diagnosis);
    if (source->record->path)
        fl_text_add(text, "  record: %s\n", source->record->path);
}
