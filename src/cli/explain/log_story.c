#include "cli/explain/log_story.h"

#include "base/json.h"
#include "diagnose/verdict.h"
#include "record/names.h"

#include <inttypes.h>

/* The bytes between the address and the allocation that compute-sanitizer named. */
static uint64_t distance_to_nearest(const struct fl_log_facts *facts, uint64_t address)
{
    uint64_t last = fl_last_byte(facts->nearest_base, facts->nearest_size);

    if (address < facts->nearest_base)
        return facts->nearest_base - address - 1;
    return address > last ? address - last - 1 : 0;
}

/* It calls freed memory out of bounds too, of whichever allocation happens to be nearest. */
static bool is_overrun(const struct fl_log_facts *facts, const struct fl_fault *fault)
{
    return fl_fault_has_address(fault) && facts->nearest_size &&
           distance_to_nearest(facts, fault->address) <
               fl_max(facts->nearest_size, FL_FAULT_PAGE_SIZE);
}

bool fl_log_has_verdict(const struct fl_question *question)
{
    return is_overrun(&question->facts, &question->fault) ||
           (question->facts.read_only && fl_fault_has_address(&question->fault));
}

static const char *next_step(const struct fl_log_facts *facts, unsigned platform)
{
    if (facts->blames_hardware)
        return "run the job on another GPU, and have this one checked";
    if (!fl_platform(platform)->has_exact_mode)
        return "to see the memory and the launches behind it, run: faultline run -- PROGRAM";
    if (facts->line)
        return "check that line; to see who launched the kernel, run: faultline run --exact -- "
               "PROGRAM";
    if (facts->copy_engine)
        return "to see who allocated and freed that memory, run: faultline run --exact -- PROGRAM";
    return "to see the kernel's line and the memory behind it, run: faultline run --exact -- "
           "PROGRAM";
}

static const char *usual_cause(const struct fl_log_facts *facts, enum fl_verdict verdict)
{
    if (verdict == FL_VERDICT_NULL_POINTER)
        return NULL; /* the usual words need no record */
    if (verdict == FL_VERDICT_OUT_OF_BOUNDS)
        return "a missing bound or mask, a size that is too large, or too small an allocation";
    if (verdict == FL_VERDICT_READ_ONLY)
        return "a write to memory that was mapped read-only, or a stray pointer into constants or "
               "code";
    if (facts->copy_engine && verdict != FL_VERDICT_NOT_A_PAGE_FAULT)
        return "a copy or a fill ran past its buffer, or the buffer was freed before it had "
               "finished";
    if (facts->cause)
        return facts->cause;
    if (facts->telling == FL_TELLS_FAILURE)
        return "unknown from this log";
    return "usually a bad index, or a pointer to memory that was already freed";
}

static void repeat_report(const struct fl_own_report *report, struct fl_diagnosis *diagnosis)
{
    if (report->has_verdict)
        diagnosis->verdict = report->verdict;
    diagnosis->cause = "see the report itself, which is in the log with its stacks";
    diagnosis->next_step = "for more, find this process's record on the host where it ran, and "
                           "name its folder with --dir";
}

void fl_log_diagnose(const struct fl_question *question, const struct fl_log_facts *facts,
                     struct fl_diagnosis *diagnosis)
{
    const struct fl_fault *fault = &diagnosis->fault;

    if (question->origin == FL_ORIGIN_REPORT) {
        repeat_report(&question->report, diagnosis);
        return;
    }
    if (is_overrun(facts, fault)) {
        diagnosis->verdict = FL_VERDICT_OUT_OF_BOUNDS;
        diagnosis->distance = distance_to_nearest(facts, fault->address);
        diagnosis->range =
            (struct fl_range){.base = facts->nearest_base, .size = facts->nearest_size};
    } else if (facts->read_only && diagnosis->verdict == FL_VERDICT_UNTRACKED) {
        diagnosis->verdict = FL_VERDICT_READ_ONLY;
    }
    diagnosis->cause = usual_cause(facts, diagnosis->verdict);
    diagnosis->next_step = next_step(facts, fault->platform);
}

static void acquit_kernels(struct fl_diagnosis *diagnosis)
{
    struct fl_suspects *suspects = &diagnosis->suspects;
    size_t kept = 0;

    if (diagnosis->block_is_argument && suspects->items->work.type == FL_WORK_KERNEL)
        diagnosis->block.serial = 0;
    for (size_t i = 0; i < suspects->count; i++)
        if (suspects->items[i].work.type != FL_WORK_KERNEL)
            suspects->items[kept++] = suspects->items[i];
    suspects->count = kept;
    suspects->more = 0;
}

void fl_log_amend(const struct fl_log_facts *facts, struct fl_diagnosis *diagnosis)
{
    if (facts->copy_engine)
        acquit_kernels(diagnosis);
    /* The usual advice is to fetch the kernel's log, or a tool's answer, which this is. */
    if (diagnosis->verdict == FL_VERDICT_NO_ADDRESS && facts->from_kernel_log)
        diagnosis->next_step = fl_platform(diagnosis->fault.platform)->has_exact_mode
                                   ? "this log has no address either; to learn the kernel "
                                     "and its line, use: faultline run --exact -- PROGRAM"
                                   : "this log has no address either; check the arguments "
                                     "of the latest launches";
    else if (!fl_fault_has_address(&diagnosis->fault) && facts->line)
        diagnosis->next_step = "check the indexes and pointers at the line that the log names";
}

static void add_access(struct fl_text *text, const struct fl_log_facts *facts,
                       const struct fl_fault *fault)
{
    static const char *const touches[] = {"an access", "a read", "a write", "an atomic access"};

    fl_text_add(text, "%s", touches[fault->touch % FL_COUNT(touches)]);
    if (facts->access_size)
        fl_text_add(text, " of %" PRIu64 " byte%s", facts->access_size,
                    facts->access_size == 1 ? "" : "s");
}

static void add_nearest(struct fl_text *text, const struct fl_log_facts *facts,
                        const struct fl_fault *fault)
{
    struct fl_words distance = fl_bytes(distance_to_nearest(facts, fault->address));

    if (fault->address < facts->nearest_base)
        fl_text_add(text, "  %s before the start of",
                    fl_bytes(facts->nearest_base - fault->address).s);
    else if (fault->address - facts->nearest_base >= facts->nearest_size)
        fl_text_add(text, "  %s past the end of", distance.s);
    else
        fl_text_add(text, "  and ran over the end of");
    fl_text_add(text, " an allocation of %s at 0x%" PRIx64 "%s\n", fl_bytes(facts->nearest_size).s,
                facts->nearest_base,
                is_overrun(facts, fault) ? "" : ", which is so far that it may be unrelated");
}

void fl_log_fault_text(struct fl_text *text, const struct fl_log_facts *facts,
                       const struct fl_diagnosis *diagnosis)
{
    const struct fl_fault *fault = &diagnosis->fault;
    bool paged = diagnosis->verdict != FL_VERDICT_NOT_A_PAGE_FAULT &&
                 (diagnosis->verdict != FL_VERDICT_NO_ADDRESS ||
                  (facts->telling == FL_TELLS_KIND && fault->platform));

    fl_text_add(text, "GPU %sfault: %s\n", paged ? "page " : "",
                fl_verdict_name(diagnosis->verdict));
    if (fl_fault_has_address(fault)) {
        fl_text_add(text, "  ");
        add_access(text, facts, fault);
        fl_text_add(text, " touched %s0x%" PRIx64 "%s\n",
                    fault->type == FL_FAULT_PAGE ? "page " : "", fault->address,
                    diagnosis->verdict == FL_VERDICT_NULL_POINTER
                        ? ", which is a null pointer or a small offset from one"
                    : facts->read_only ? ", which is read-only"
                                       : "");
        if (facts->nearest_size)
            add_nearest(text, facts, fault);
    } else if (*fault->detail) {
        fl_text_add(text, "  this was %s", fault->detail);
        if (fault->touch) {
            fl_text_add(text, ", by ");
            add_access(text, facts, fault);
        }
        fl_text_add(text, "\n");
    } else if (diagnosis->verdict == FL_VERDICT_NO_ADDRESS) {
        fl_text_add(text, "  %s, and the log has no address to go by\n",
                    paged ? "the GPU touched memory that it may not" : "the GPU failed");
    }
}

static void add_code(struct fl_text *text, const struct fl_log_facts *facts, const char *kernel)
{
    fl_text_add(text, "  the log places it");
    if (*kernel)
        fl_text_add(text, " in %s%s", *facts->condition ? "" : "kernel ", kernel);
    if (facts->line)
        fl_text_add(text, " %s %s:%" PRIu32, facts->line_is_near ? "at or shortly before" : "at",
                    facts->file, facts->line);
    fl_text_add(text, "\n");
}

void fl_log_facts_text(struct fl_text *text, const struct fl_log_facts *facts, const char *kernel)
{
    if (*kernel || facts->line)
        add_code(text, facts, kernel);
    if (*facts->condition)
        fl_text_add(text, "  the assertion was: %s\n", facts->condition);
    if (facts->copy_engine)
        fl_text_add(text, "  it was on a copy engine, so no kernel did it\n");
    if (!facts->source)
        return;
    fl_text_add(text, "  reported by %s", facts->source);
    if (*facts->engine)
        fl_text_add(text, ", on engine %s", facts->engine);
    if (facts->pid)
        fl_text_add(text, ", for %s%spid %d%s", facts->process, *facts->process ? " (" : "",
                    facts->pid, *facts->process ? ")" : "");
    fl_text_add(text, "\n");
}

static void add_string(struct fl_text *text, const char *key, const char *value)
{
    fl_json_string(text, key, value && *value ? value : NULL);
}

static void add_number(struct fl_text *text, const char *key, uint64_t value)
{
    if (value)
        fl_json_uint(text, key, value);
    else
        fl_json_null(text, key);
}

void fl_log_facts_json(struct fl_text *text, const struct fl_log_facts *facts, const char *kernel)
{
    fl_json_open(text, "log", '{');
    add_string(text, "source", facts->source);
    add_string(text, "engine", facts->engine);
    add_string(text, "process", facts->process);
    add_number(text, "pid", (uint32_t)facts->pid);
    add_string(text, "kernel", kernel);
    add_string(text, "file", facts->line ? facts->file : NULL);
    add_number(text, "line", facts->line);
    add_string(text, "assertion", facts->condition);
    add_number(text, "access_size", facts->access_size);
    if (facts->nearest_size) {
        fl_json_open(text, "allocation", '{');
        fl_json_hex(text, "base", facts->nearest_base);
        fl_json_uint(text, "size", facts->nearest_size);
        fl_json_close(text, '}');
    } else {
        fl_json_null(text, "allocation");
    }
    fl_json_close(text, '}');
}
