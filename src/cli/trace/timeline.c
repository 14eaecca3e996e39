#include "cli/trace/timeline.h"

#include "base/json.h"
#include "cli/command.h"
#include "cli/process.h"
#include "cli/records.h"
#include "diagnose/unfinished.h"
#include "record/names.h"
#include "render/render.h"

static void add_name(struct fl_timeline *timeline, const char *what, enum fl_row row,
                     const char *name)
{
    fl_json_string(fl_event_open(timeline, "M", what, row, 0), "name", name);
    fl_event_close(timeline);
}

static void add_names(struct fl_timeline *timeline)
{
    const struct fl_header *header = timeline->source.record->header;
    struct fl_text name = {0};

    fl_process_text(&name, timeline->source.record);
    add_name(timeline, "process_name", FL_ROW_PROBLEMS, fl_need_text(&name));
    add_name(timeline, "thread_name", FL_ROW_PROBLEMS, "faults and findings");
    add_name(timeline, "thread_name", FL_ROW_WORK, "launches and waits");
    fl_json_int(fl_event_open(timeline, "M", "process_sort_index", FL_ROW_PROBLEMS, 0),
                "sort_index", header->rank);
    fl_event_close(timeline);
    fl_text_free(&name);
}

static void add_note(struct fl_timeline *timeline, enum fl_row row, uint64_t time, const char *note)
{
    fl_event_mark(timeline, "note", note, row, time);
    fl_event_close(timeline);
}

static void add_work(struct fl_timeline *timeline)
{
    const struct fl_record *record = timeline->source.record;
    uint64_t first = fl_record_first_work(record), count = fl_record_work_end(record);
    bool lost = first > 0;
    struct fl_work work;

    for (uint64_t i = first; i < count; i++) {
        const char *call, *kernel;
        struct fl_text *event;

        if (!fl_record_work(record, i, &work) ||
            !(fl_work_may_have_run(&work) || fl_work_is_wait(work.type)))
            continue;
        if (lost)
            add_note(timeline, FL_ROW_WORK, work.site.time, "earlier launches were dropped");
        lost = false;
        call = fl_record_name(record, work.site.call);
        kernel = fl_kernel_name(&timeline->source, work.name);
        event = fl_event_mark(timeline, fl_work_is_wait(work.type) ? "wait" : "launch",
                              kernel ? kernel : call, FL_ROW_WORK, work.site.time);
        fl_json_string(event, "call", call);
        fl_json_hex(event, "queue", work.queue);
        fl_event_close(timeline);
    }
}

static void add_problems(struct fl_timeline *timeline)
{
    const struct fl_source *source = &timeline->source;
    struct fl_cursor cursor = fl_record_list(timeline->source.record, FL_LIST_FINDINGS);
    struct fl_diagnosis diagnosis;

    for (struct fl_finding finding; fl_cursor_next_finding(&cursor, &finding);) {
        if (finding.suppressed)
            continue;
        fl_finding_json(fl_event_mark(timeline, "finding", fl_finding_name(finding.type),
                                      FL_ROW_PROBLEMS, finding.site.time),
                        source, &finding);
        fl_event_close(timeline);
    }
    cursor = fl_record_list(timeline->source.record, FL_LIST_FAULTS);
    for (const struct fl_fault *fault; (fault = fl_cursor_next(&cursor));) {
        const char *name;

        fl_diagnose(source, fault, NULL, &diagnosis);
        name = fl_event_label(timeline, "GPU fault: %s", fl_verdict_name(diagnosis.verdict));
        fl_diagnosis_json(fl_event_mark(timeline, "fault", name, FL_ROW_PROBLEMS,
                                        fault->noticed.time ?: timeline->latest),
                          source, &diagnosis);
        fl_event_close(timeline);
    }
}

static void add_notes(struct fl_timeline *timeline)
{
    static const char *const endings[FL_FATE_COUNT] = {
        [FL_FATE_EXITED] = "exited",
        [FL_FATE_KILLED] = "killed or aborted some time after this",
        [FL_FATE_RUNNING] = "still running",
        [FL_FATE_UNKNOWN] = "the record stops here, before the end of the run",
    };
    const struct fl_header *header = timeline->source.record->header;

    if (header->dropped)
        add_note(timeline, FL_ROW_PROBLEMS, header->dropped_until,
                 "ranges that ended before this may be missing");
    if (header->gaps & FL_GAP_MEMORY)
        add_note(timeline, FL_ROW_PROBLEMS, 0, "the layer ran out of memory and missed some calls");
    add_note(timeline, FL_ROW_PROBLEMS, timeline->latest,
             endings[fl_fate_of(timeline->source.record)]);
}

void fl_timeline_add(struct fl_timeline *timeline, const struct fl_record *record)
{
    timeline->source.record = record;
    timeline->latest = record->header->ended;
    timeline->process_count++;
    add_names(timeline);
    add_work(timeline);
    add_problems(timeline);
    fl_event_memory(timeline);
    add_notes(timeline);
}
