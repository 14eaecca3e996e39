#include "intercept/ze/script.h"

#include "base/hash.h"
#include "track/graph.h"
#include "writer/writer.h"

/* Each part costs a launch at every execution. SYCL's batches have at most this many commands. */
#define MAX_PARTS 64

static bool add_step(struct fl_ze_script *script, struct fl_ze_step step)
{
    struct fl_ze_step *steps = fl_try_grow(script->steps, script->count, sizeof step);

    if (!steps) {
        fl_writer_gap();
        return false;
    }
    steps[script->count++] = step;
    script->steps = steps;
    return true;
}

/* Its graph goes by a number that is no driver's handle. */
static bool add_part(struct fl_ze_script *script)
{
    uint64_t graph = fl_mix(fl_mix(0, (uintptr_t)script), script->parts) | 1;

    if (!add_step(script, (struct fl_ze_step){FL_WORK_LIST, .graph = graph}))
        return false;
    script->parts++;
    script->work_end = script->count;
    return true;
}

/* Whether the last part can take more work, with no event between the two. */
static bool is_open(const struct fl_ze_script *script)
{
    size_t end = script->work_end;

    return end && end == script->count && !script->steps[end - 1].event;
}

void fl_ze_script_add(struct fl_op *op, struct fl_ze_script *script, const struct fl_task *task,
                      uint64_t event)
{
    bool cut = (event || !is_open(script)) && script->parts < MAX_PARTS && add_part(script);
    struct fl_ze_step *part;

    if (!script->work_end)
        return;
    /* Without a cut the events in between are dropped, which leaves more work unfinished. */
    script->lacks_events |= !cut && (event || !is_open(script));
    script->count = script->work_end;
    part = &script->steps[script->work_end - 1];
    part->event = cut ? event : 0;
    part->name = task->name ?: part->name;
    fl_graph_add(op, part->graph, 0, task);
}

void fl_ze_script_order(struct fl_ze_script *script, enum fl_work_type type, uint64_t event)
{
    add_step(script, (struct fl_ze_step){(uint8_t)type, .event = event});
}

void fl_ze_script_copy(struct fl_ze_script *copy, const struct fl_ze_script *original)
{
    copy->lacks_events = original->lacks_events;
    for (size_t i = 0; i < original->count; i++) {
        const struct fl_ze_step *step = &original->steps[i];

        if (!step->graph) {
            add_step(copy, *step);
        } else if (add_part(copy)) {
            struct fl_ze_step *part = &copy->steps[copy->work_end - 1];

            part->name = step->name;
            part->event = step->event;
            fl_graph_instantiate(part->graph, step->graph);
        }
    }
}

void fl_ze_script_clear(struct fl_ze_script *script)
{
    for (size_t i = 0; i < script->work_end; i++)
        if (script->steps[i].graph)
            fl_graph_destroy(script->steps[i].graph);
    free(script->steps);
    *script = (struct fl_ze_script){0};
}

void fl_ze_script_doubt_work(struct fl_ze_script *script)
{
    for (struct fl_ze_step *step = script->steps, *end = step + script->work_end; step < end;
         step++) {
        step->name = 0;
        if (step->graph)
            fl_graph_doubt(step->graph);
    }
}

void fl_ze_script_doubt_events(struct fl_ze_script *script)
{
    script->lacks_events = true;
    for (size_t i = 0; i < script->count; i++)
        script->steps[i].event = 0;
}
