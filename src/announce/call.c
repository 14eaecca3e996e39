#include "announce/call.h"

#include "announce/announce.h"
#include "announce/gate.h"
#include "base/json.h"
#include "diagnose/suppressions.h"
#include "process/lock.h"
#include "process/memo.h"
#include "record/names.h"
#include "render/render.h"
#include "writer/writer.h"

#include <inttypes.h>

#define MAX_CALLERS 3

static struct fl_suppressions suppressions FL_PER_PROCESS;
static fl_ref announced FL_PER_PROCESS; /* the latest such finding; under FL_LOCK_REPORT */

void fl_announce_call(const struct fl_op *op, int result)
{
    struct fl_entry entry = fl_log_begin(FL_LOG_TRACE, "call");
    const char *call = op->site.call ? fl_at(op->site.call) : "?";
    struct fl_text *text = &entry.text;

    if (entry.json) {
        fl_json_string(text, "call", call);
        fl_json_string(text, "platform", fl_platform_name(op->platform->id));
        fl_json_string(text, "kind", op->kind ? fl_kind_name(op->kind) : NULL);
        fl_json_hex(text, "address", op->address);
        fl_json_uint(text, "size", op->size);
        fl_json_int(text, "result", result);
    } else {
        fl_text_add(text, "%s 0x%" PRIx64, call, op->address);
        if (op->size)
            fl_text_add(text, ", %s of %s", fl_bytes(op->size).s, fl_kind_phrase(op->kind));
        fl_text_add(text, " = %s\n", fl_result_name(op->platform->id, result).s);
    }
    fl_log_end(&entry);
}

void fl_render_finding(struct fl_entry *entry, const struct fl_source *source, const void *finding)
{
    (entry->json ? fl_finding_json : fl_finding_text)(&entry->text, source, finding);
}

/* A hash of the finding's type and the user's own line, which many stacks may share; or 0 if such
 * findings are never left out. It changes once that line's frame has been named.
 */
static uint64_t site_of(const struct fl_finding *finding)
{
    struct fl_record record = fl_writer_view();
    uint64_t key = fl_mix(finding->type, finding->site.call);
    struct fl_place place;

    if (fl_finding_has_misuse(finding->type) || finding->type == FL_FINDING_LEAK ||
        !fl_stack_call_site(&(struct fl_source){.record = &record}, finding->site.stack, &place) ||
        place.runtime)
        return 0;
    return fl_mix(key, fl_place_hash(&place));
}

/* A few callers of one line are worth seeing, since the line may be a wrapper's. */
static void announce_finding(const struct fl_finding *finding)
{
    static struct fl_memo callers FL_PER_PROCESS;
    uint32_t earlier = site_of(finding) ? fl_memo_get(&callers, site_of(finding)) : 0;

    if (earlier < MAX_CALLERS)
        fl_announce(FL_LOG_WARN, "finding", fl_render_finding, finding);
    else if (earlier == MAX_CALLERS)
        fl_log(FL_LOG_WARN,
               "%s: further callers of that line are not logged; faultline report counts them all",
               fl_finding_name(finding->type));
    fl_memo_set(&callers, site_of(finding), earlier + 1);
}

void fl_findings_start(void)
{
    struct fl_text path = {0}, why = {0};

    if (*fl_options()->suppressions)
        fl_path_expand(&path, fl_options()->suppressions, &fl_self);
    if (path.data && !fl_suppressions_read(&suppressions, path.data, &why))
        fl_log(FL_LOG_ERROR, "%s", why.data ?: "cannot read the suppressions");
    fl_text_free(&path);
    fl_text_free(&why);
}

static bool is_suppressed(const struct fl_finding *finding)
{
    struct fl_record record = fl_writer_view();

    if (!(suppressions.types >> finding->type & 1))
        return false;
    fl_announce_name_frames(fl_render_finding, finding);
    return fl_suppressions_match(
        &suppressions, &(struct fl_source){.record = &record, .resolver = &fl_announce_resolver},
        finding);
}

static fl_ref older_than(fl_ref finding)
{
    return ((const struct fl_chunk *)fl_at(finding))[-1].previous;
}

static void render_new(struct fl_entry *entry, const struct fl_source *source, const void *newest)
{
    for (fl_ref at = fl_ref_of(newest); at != announced; at = older_than(at)) {
        struct fl_finding finding = fl_finding_decode(fl_at(at));

        fl_render_finding(entry, source, &finding);
    }
}

/* Every finding comes through here, whichever call recorded it. */
void fl_announce_findings(struct fl_op *op)
{
    struct fl_record record = fl_writer_view();
    fl_ref newest;

    if (op)
        op->has_findings = false;
    fl_lock(FL_LOCK_REPORT);
    newest = fl_record_head(&record, FL_LIST_FINDINGS);
    /* One run of the command serves them all. */
    if (newest != announced && older_than(newest) != announced && fl_log_wants(FL_LOG_WARN))
        fl_announce_name_frames(render_new, fl_at(newest));
    while (announced != newest) {
        fl_ref next = newest;
        struct fl_finding finding;

        while (older_than(next) != announced)
            next = older_than(next);
        announced = next;
        finding = fl_finding_decode(fl_at(next));
        if (is_suppressed(&finding)) {
            FL_ADD(((struct fl_stored_finding *)fl_at(next))->count, FL_SUPPRESSED);
            continue;
        }
        if (fl_finding_is_certain(&finding))
            fl_gate_problem(fl_finding_name(finding.type));
        announce_finding(&finding);
    }
    fl_unlock(FL_LOCK_REPORT);
}

bool fl_finding_is_announced(const struct fl_stored_finding *finding)
{
    return fl_ref_of(finding) <= announced;
}
