#include "cli/explain/print_log.h"

#include "base/json.h"
#include "diagnose/verdict.h"
#include "render/render.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const actions[] = {
    [FL_ACTION_RESTART] = "restart the program",
    [FL_ACTION_DRAIN] = "stop all traffic between peers",
    [FL_ACTION_RESET] = "reset the GPU",
    [FL_ACTION_REBOOT] = "reboot the node",
};

static void add_nearest(struct fl_text *text, const struct fl_log_facts *facts,
                        const struct fl_diagnosis *diagnosis)
{
    uint64_t offset = diagnosis->fault.address - facts->nearest_base;

    if (diagnosis->fault.address < facts->nearest_base)
        fl_text_add(text, "  %s before the start of", fl_bytes(-offset).s);
    else if (offset >= facts->nearest_size)
        fl_text_add(text, "  %s past the end of", fl_bytes(offset - facts->nearest_size).s);
    else
        fl_text_add(text,
                    facts->error == FL_ERROR_PAGE_FAULT ? "  and ran over the end of" : "  in");
    fl_text_add(text, " an allocation of %s at 0x%" PRIx64 "%s\n", fl_bytes(facts->nearest_size).s,
                facts->nearest_base,
                diagnosis->verdict == FL_VERDICT_UNTRACKED
                    ? ", which is so far that it may be unrelated"
                    : "");
}

void fl_log_fault_text(struct fl_text *text, const struct fl_event *event,
                       const struct fl_diagnosis *diagnosis)
{
    static const char *const touches[] = {"an access", "a read", "a write", "an atomic access"};
    const struct fl_log_facts *facts = &event->facts;
    const struct fl_fault *fault = &diagnosis->fault;
    bool paged = fl_error_is_page_fault(facts->error) && fl_event_level(event) == FL_IS_EXACT;
    char access[80];

    snprintf(access, sizeof access, facts->access_size ? "%s of %s" : "%s", touches[fault->touch],
             fl_bytes(facts->access_size).s);
    fl_text_add(text, "GPU %sfault: %s\n", paged ? "page " : "", fl_headline(diagnosis));
    if (*fault->detail)
        fl_text_add(text,
                    fault->touch && !event->address_type ? "  this was %s, by %s\n"
                                                         : "  this was %s\n",
                    fault->detail, access);
    else if (diagnosis->verdict == FL_VERDICT_NO_ADDRESS)
        fl_text_add(text, "  %s, and the log has no address to go by\n",
                    fl_error_is_page_fault(facts->error) ? "the GPU touched memory that it may not"
                                                         : "the GPU's work failed");
    if (event->address_type)
        fl_text_add(text, "  %s touched %s0x%" PRIx64 "%s\n", access,
                    fault->type == FL_FAULT_PAGE ? "page " : "", fault->address,
                    diagnosis->verdict == FL_VERDICT_NULL_POINTER
                        ? ", which is a null pointer or a small offset from one"
                    : facts->read_only ? ", which is read-only"
                                       : "");
    if (event->address_type && facts->nearest_size)
        add_nearest(text, facts, diagnosis);
}

static struct fl_words gpu_name(const struct fl_event *event)
{
    unsigned long long digits = event->writer.gpu - 1;
    struct fl_words name = {""};

    if (event->writer.gpu)
        snprintf(name.s, sizeof name.s, "%04llx:%02llx:%02llx", digits >> 16, digits >> 8 & 0xff,
                 digits & 0xff);
    return name;
}

/* The incident's other errors, but for those that only say again that a kernel failed. */
static const char *other_error(const struct fl_incident *incident, enum fl_error_id error)
{
    bool repeats = error == FL_ERROR_EXCEPTION || error == FL_ERROR_TRAP ||
                   strcmp(fl_errors[error].kind, fl_errors[incident->event.facts.error].kind) == 0;

    return (incident->errors >> error & 1) && !repeats ? fl_errors[error].detail : NULL;
}

void fl_log_facts_text(struct fl_text *text, const struct fl_incident *incident, const char *kernel)
{
    const struct fl_event *event = &incident->event;
    const struct fl_log_facts *facts = &event->facts;
    struct fl_ranks affected = incident->affected;

    if (kernel && (*kernel || facts->line)) {
        fl_text_add(text, "  the log places it%s%s",
                    !*kernel           ? ""
                    : facts->condition ? " in "
                                       : " in kernel ",
                    kernel);
        if (facts->line)
            fl_text_add(text, " %s %s:%" PRIu32,
                        facts->line_is_near ? "at or shortly before" : "at", facts->file,
                        facts->line);
        fl_text_add(text, "\n");
    }
    if (event->other_access)
        fl_text_add(text, "  the other access is at %s\n", event->other_access);
    if (facts->condition)
        fl_text_add(text, "  the assertion was: %s\n", facts->condition);
    if (facts->copy_engine)
        fl_text_add(text, "  it was a copy or a fill, so no kernel did it\n");
    if (event->source && (event->origin == FL_ORIGIN_LOG || facts->from_kernel_log)) {
        fl_text_add(text, event->xid ? "  reported by %s (Xid %u)" : "  reported by %s",
                    event->source, event->xid);
        if (event->count > 1)
            fl_text_add(text, ", %" PRIu64 " times", event->count);
        if (event->writer.gpu)
            fl_text_add(text, ", on GPU %s", gpu_name(event).s);
        if (event->engine)
            fl_text_add(text, ", on engine %s", event->engine);
        if (event->kernel_pid)
            fl_text_add(text, ", for %s (pid %d)", event->process ?: "a process",
                        event->kernel_pid);
        fl_text_add(text, "\n");
    }
    if (event->text)
        fl_text_add(text, "  the log says: %s\n", event->text);
    for (enum fl_error_id error = 0; error < FL_ERROR_COUNT; error++)
        if (other_error(incident, error))
            fl_text_add(text, "  the log also shows %s\n", other_error(incident, error));
    if (affected.count > 1) {
        fl_text_add(text, "  the errors of ");
        fl_ranks_text(text, &affected);
        fl_text_add(text, " most likely follow from this\n");
    }
    if (event->action)
        fl_text_add(text, "  NVIDIA's recommended action: %s\n", actions[event->action]);
}

void fl_log_facts_json(struct fl_text *text, const struct fl_incident *incident, const char *kernel)
{
    const struct fl_event *event = &incident->event;
    const struct fl_log_facts *facts = &event->facts;
    struct fl_ranks affected = incident->affected;

    fl_json_open(text, "log", '{');
    fl_json_string(text, "source", event->source);
    fl_json_uint(text, "count", event->count);
    fl_json_string(text, "text", event->text);
    fl_json_index(text, "xid", event->xid ? (int64_t)event->xid : -1);
    fl_json_string(text, "action", actions[event->action]);
    fl_json_string(text, "gpu", event->writer.gpu ? gpu_name(event).s : NULL);
    fl_json_string(text, "engine", event->engine);
    fl_json_string(text, "process", event->process);
    fl_json_index(text, "pid", event->kernel_pid ?: -1);
    fl_json_string(text, "kernel", kernel);
    fl_json_string(text, "file", facts->file);
    fl_json_index(text, "line", facts->line ? (int64_t)facts->line : -1);
    fl_json_string(text, "other_access", event->other_access);
    fl_json_string(text, "assertion", facts->condition);
    fl_json_index(text, "access_size", facts->access_size ? (int64_t)facts->access_size : -1);
    if (facts->nearest_size) {
        fl_json_open(text, "allocation", '{');
        fl_json_hex(text, "base", facts->nearest_base);
        fl_json_uint(text, "size", facts->nearest_size);
        fl_json_close(text, '}');
    } else {
        fl_json_null(text, "allocation");
    }
    fl_ranks_json(text, "affected_ranks", &affected);
    fl_json_open(text, "other_errors", '[');
    for (enum fl_error_id error = 0; error < FL_ERROR_COUNT; error++)
        if (other_error(incident, error))
            fl_json_string(text, NULL, other_error(incident, error));
    fl_json_close(text, ']');
    fl_json_close(text, '}');
}
