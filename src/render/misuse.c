#include "render/misuse.h"

#include "base/json.h"
#include "diagnose/relation.h"
#include "record/names.h"
#include "render/block.h"
#include "render/render.h"
#include "render/work.h"

/* How to add a wait, by part of a path in the finding's stacks. PyTorch comes first. */
/* clang-format off */
static const struct framework {
    const char *paths[2];
    const char *stream_wait, *host_wait;
} frameworks[] = {
    {{"libtorch", "libc10"},
     "before the later line, make its stream wait: later.wait_stream(earlier)",
     "record an event after the copy, and call event.synchronize() before the access; "
     "or drop non_blocking=True"},
    {{"-packages/cupy"},
     "before the later line, make its stream wait: later.wait_event(earlier.record())",
     "take event = stream.record() after the copy, and call event.synchronize() before the access"},
    {{"-packages/numba"},
     "before the later line, make its stream wait: event.record(earlier); event.wait(later)",
     "call stream.synchronize() before the access"},
    {{"libsycl", "libur_"},
     .stream_wait = "give the later command the earlier one's event, with depends_on()"},
}, cuda = {
    .stream_wait = "before the later line, make its stream wait: "
                   "cudaEventRecord(event, earlier); cudaStreamWaitEvent(later, event)",
    .host_wait = "call cudaStreamSynchronize() before the access, or cudaEventSynchronize() on "
                 "an event that was recorded after the copy",
}, level_zero = {
    .stream_wait = "let the earlier command signal an event, and put that among the later one's "
                   "wait events; on one list, zeCommandListAppendBarrier() will do",
};
/* clang-format on */

static bool is_pageable(const struct fl_finding *finding)
{
    return !finding->earlier.serial && !finding->misuse.block.serial;
}

static struct fl_suspect misusing_work(const struct fl_finding *finding)
{
    const struct fl_misuse *misuse = &finding->misuse;
    bool captured = finding->type == FL_FINDING_STALE_GRAPH;

    return (struct fl_suspect){.work = {.type = misuse->type,
                                        .site = captured ? finding->site : misuse->site,
                                        .name = misuse->name,
                                        .lane = misuse->queue,
                                        .queue = misuse->queue,
                                        .platform = finding->platform},
                               .captured = captured ? misuse->site : (struct fl_site){0},
                               .count = 1,
                               .relation = FL_RELATION_INSIDE,
                               .argument.index = misuse->argument};
}

static void add_misuse(struct fl_text *text, const struct fl_source *source,
                       const struct fl_finding *finding)
{
    const struct fl_misuse *misuse = &finding->misuse;
    struct fl_suspect launch = misusing_work(finding);
    struct fl_work work = launch.work;

    work.site = misuse->site;
    fl_text_add(text, "  ");
    fl_work_text(text, source, &work);
    if (misuse->queue)
        fl_text_add(text, ", on %s,", fl_queue_name(finding->platform, misuse->queue).s);
    if (misuse->type == FL_WORK_GRAPH)
        fl_text_add(text, " holds its address%s\n", misuse->certain ? "" : " inside a struct");
    else
        fl_text_add(text, " was given its address %s its %s%s\n", misuse->certain ? "as" : "in",
                    fl_argument_name(misuse->type, misuse->argument).s,
                    misuse->certain ? "" : ", but may never use it");
    fl_launch_text(text, source, "", &launch);
}

static void add_stream_race(struct fl_text *text, const struct fl_source *source,
                            const struct fl_finding *finding)
{
    uint64_t queue = finding->misuse.later_queue;

    fl_text_add(text, "%s: memory is freed for reuse while work%s %s\n",
                fl_finding_name(finding->type), queue ? " on another stream" : "",
                finding->misuse.certain ? "that was given it is unfinished" : "may still use it");
    add_misuse(text, source, finding);
    fl_text_add(text, "  freed %s%s, which does not wait for that, at\n",
                queue ? "on " : "by the host",
                queue ? fl_queue_name(finding->platform, queue).s : "");
    fl_stack_compact(text, source, finding->site.stack, 4);
    fl_text_add(text, "  the memory is ");
    fl_owner_text(text, source, finding);
}

static void add_stale_graph(struct fl_text *text, const struct fl_source *source,
                            const struct fl_finding *finding)
{
    const struct fl_misuse *misuse = &finding->misuse;

    if (is_pageable(finding)) {
        fl_text_add(text, "%s: a graph uses %s since its capture\n", fl_finding_name(finding->type),
                    misuse->on_stack ? "a local variable of a function that has returned"
                                     : "host memory that has been freed");
        add_misuse(text, source, finding);
        return;
    }
    fl_text_add(text, "%s: a graph %s memory that has been %s since its capture\n",
                fl_finding_name(finding->type), misuse->certain ? "uses" : "may use",
                misuse->block.serial ? "freed" : fl_end_verb(&finding->earlier));
    add_misuse(text, source, finding);
    fl_text_add(text, "  the memory was ");
    fl_owner_text(text, source, finding);
}

static struct fl_suspect later_work(const struct fl_finding *finding)
{
    const struct fl_misuse *misuse = &finding->misuse;
    struct fl_suspect launch = misusing_work(finding);

    launch.work.type = misuse->later.type;
    launch.work.site = finding->site;
    launch.work.name = misuse->later.name;
    launch.work.lane = launch.work.queue = misuse->later_queue;
    launch.argument.index = misuse->later.argument;
    return launch;
}

static bool find_framework(const struct fl_place *place, void *data)
{
    const struct framework **found = data;
    const char *path = place->python ? place->location.file : place->module;

    for (size_t i = 0; path && i < FL_COUNT(frameworks); i++)
        for (size_t n = 0; n < 2 && frameworks[i].paths[n]; n++)
            if (strstr(path, frameworks[i].paths[n]))
                *found = &frameworks[i];
    return !*found;
}

/* A launch's stack may be too short to reach the framework, so the allocation's is tried too. */
static const struct framework *framework_of(const struct fl_source *source,
                                            const struct fl_finding *finding)
{
    const fl_ref stacks[] = {finding->type == FL_FINDING_HOST_RACE ? finding->misuse.site.stack
                                                                   : finding->site.stack,
                             finding->misuse.block.born.stack, finding->earlier.born.stack};
    const struct framework *found = NULL;

    for (size_t i = 0; !found && i < FL_COUNT(stacks); i++)
        fl_stack_visit(&(struct fl_source){.record = source->record}, stacks[i], false,
                       find_framework, &found);
    return found ?: finding->platform == FAULTLINE_PLATFORM_CUDA ? &cuda : &level_zero;
}

static void add_memory(struct fl_text *text, const struct fl_source *source,
                       const struct fl_finding *finding)
{
    fl_text_add(text, finding->misuse.later.reused
                          ? "  the memory was freed in between, and is now "
                          : "  the memory is ");
    fl_owner_text(text, source, finding);
    if (finding->earlier.kind == FAULTLINE_KIND_HOST && framework_of(source, finding) == frameworks)
        fl_text_add(text,
                    "  PyTorch reuses pinned memory, so that may be an earlier tensor's line\n");
}

static const char *verb_of(unsigned touch)
{
    return touch == FL_TOUCH_WRITE ? "writes" : touch == FL_TOUCH_READ ? "reads" : "touches";
}

static void add_access(struct fl_text *text, const struct fl_source *source, const char *lead,
                       struct fl_suspect launch, unsigned touch)
{
    fl_text_add(text, "  %s", lead);
    fl_work_text(text, source, &launch.work);
    fl_text_add(text, " %s it on %s, at\n", verb_of(touch),
                fl_queue_name(launch.work.platform, launch.work.queue).s);
    fl_stack_compact(text, source, launch.work.site.stack, 4);
}

static void add_missing_wait(struct fl_text *text, const struct fl_source *source,
                             const struct fl_finding *finding)
{
    const struct fl_misuse *misuse = &finding->misuse;

    fl_text_add(text, "%s: nothing orders two pieces of work on the same memory, and one writes\n",
                fl_finding_name(finding->type));
    add_access(text, source, "later, ", later_work(finding), misuse->later.touch);
    add_access(text, source, "earlier, ", misusing_work(finding), misuse->touch);
    add_memory(text, source, finding);
}

static void add_host_race(struct fl_text *text, const struct fl_source *source,
                          const struct fl_finding *finding)
{
    const char *call = fl_record_string(source->record, finding->site.call);

    fl_text_add(text, "%s: the host %s of a copy that no wait has covered\n",
                fl_finding_name(finding->type),
                finding->misuse.touch == FL_TOUCH_READ ? "writes the source"
                                                       : "touches the destination");
    fl_text_add(text, "  it does so %s%s%sat\n", call ? "with " : "", call ?: "",
                call ? "(), " : "");
    fl_stack_compact(text, source, finding->site.stack, 4);
    add_access(text, source, "earlier, ", misusing_work(finding), finding->misuse.touch);
    add_memory(text, source, finding);
}

void fl_misuse_text(struct fl_text *text, const struct fl_source *source,
                    const struct fl_finding *finding)
{
    if (finding->type == FL_FINDING_STALE_GRAPH)
        add_stale_graph(text, source, finding);
    else if (finding->type == FL_FINDING_STREAM_RACE)
        add_stream_race(text, source, finding);
    else if (finding->type == FL_FINDING_MISSING_WAIT)
        add_missing_wait(text, source, finding);
    else
        add_host_race(text, source, finding);
}

static const char *touch_name(unsigned touch)
{
    return touch == FL_TOUCH_WRITE ? "write" : touch == FL_TOUCH_READ ? "read" : NULL;
}

void fl_misuse_json(struct fl_text *text, const struct fl_source *source,
                    const struct fl_finding *finding)
{
    const struct fl_misuse *misuse = &finding->misuse;
    struct fl_suspect work = misusing_work(finding), later = later_work(finding);

    fl_launch_json(text, "kernel", source, &work, NULL, FL_KNOWN_BY_ARGUMENTS, misuse->certain);
    fl_block_json(text, "block", source, &misuse->block);
    if (finding->type == FL_FINDING_STREAM_RACE || finding->type == FL_FINDING_MISSING_WAIT)
        fl_json_hex(text, "stream", misuse->later_queue);
    if (finding->type == FL_FINDING_MISSING_WAIT || finding->type == FL_FINDING_HOST_RACE)
        fl_json_string(text, "kernel_access", touch_name(misuse->touch));
    if (finding->type == FL_FINDING_MISSING_WAIT) {
        fl_launch_json(text, "later", source, &later, NULL, FL_KNOWN_BY_ARGUMENTS, true);
        fl_json_string(text, "later_access", touch_name(misuse->later.touch));
    }
}

const char *fl_misuse_advice(const struct fl_source *source, const struct fl_finding *finding)
{
    const struct fl_misuse *misuse = &finding->misuse;

    if (finding->type == FL_FINDING_STREAM_RACE || misuse->later.reused)
        return "make the free wait for that work: in PyTorch, call record_stream() on the tensor";
    if (finding->type == FL_FINDING_MISSING_WAIT)
        return framework_of(source, finding)->stream_wait;
    if (finding->type == FL_FINDING_HOST_RACE)
        return framework_of(source, finding)->host_wait;
    /* A graph's address is still right while its reservation stands, as in a pool's sleep mode. */
    if (!misuse->block.serial && finding->earlier.kind == FAULTLINE_KIND_MAPPING &&
        fl_reservation_at(source->record, finding->earlier.base, finding->site.time).serial)
        return "map it again before the replay, since its reservation still stands";
    return "keep the memory for as long as the graph lives, and copy new data into it; "
           "or capture the graph again";
}
