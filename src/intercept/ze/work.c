#include "intercept/ze/work.h"

#include "base/hash.h"
#include "intercept/ze/capture.h"
#include "intercept/ze/fault.h"
#include "track/graph.h"
#include "writer/work.h"

static void describe_transfer(struct fl_ze_command *command, uint8_t type, size_t pointers,
                              size_t size)
{
    command->launch.task =
        (struct fl_task){.type = type,
                         .arguments = {.packed = command->pointers,
                                       .packed_size = pointers * sizeof *command->pointers,
                                       .reach = size}};
}

void fl_ze_copy(struct fl_ze_command *command, const void *to, const void *from, size_t size)
{
    command->pointers[0] = (uintptr_t)to;
    command->pointers[1] = (uintptr_t)from;
    describe_transfer(command, FL_WORK_COPY, 2, size);
}

void fl_ze_fill(struct fl_ze_command *command, const void *to, size_t size)
{
    command->pointers[0] = (uintptr_t)to;
    describe_transfer(command, FL_WORK_FILL, 1, size);
}

void fl_ze_run_graph(struct fl_ze_command *command, const void *graph)
{
    command->launch.task = (struct fl_task){.type = FL_WORK_GRAPH, .graph = (uintptr_t)graph};
}

void fl_ze_run_lists(struct fl_ze_command *command, const ze_command_list_handle_t *lists,
                     uint32_t count)
{
    command->lists = lists;
    command->list_count = lists ? count : 0;
    command->covers = command->holds = true;
}

/* With events to wait for, a barrier waits for nothing else. */
void fl_ze_barrier(struct fl_ze_command *command)
{
    command->covers = !command->events.count;
    command->holds = true;
}

/* A step of the order goes to the work ring, or else waits in a regular list's script. */
static void order(struct fl_call *call, struct fl_ze_list *list, enum fl_work_type type,
                  uint64_t event)
{
    if (!event && type != FL_WORK_CALLBACK && type != FL_WORK_UNMODELLED)
        return;
    if (list->queue)
        fl_track_order(&call->op, type, list->queue, event, fl_work_count());
    else
        fl_ze_script_order(&list->script, type, event);
}

static void order_waits(struct fl_call *call, const struct fl_ze_command *command)
{
    const struct fl_ze_events *events = &command->events;
    bool holds = command->holds || command->list->in_order;

    /* Waits that concern only the command itself need a launch or a signal to belong to. */
    if (holds || command->launch.task.type || events->signal)
        for (uint32_t i = 0; events->waits && i < events->count; i++)
            order(call, command->list, holds ? FL_WORK_AWAIT : FL_WORK_NEED,
                  (uintptr_t)events->waits[i]);
    if (command->step)
        order(call, command->list, command->step, 0);
}

/* For a command that is no launch. A barrier is a signal that the list itself then waits for. */
static void order_signal(struct fl_call *call, const struct fl_ze_command *command)
{
    struct fl_ze_list *list = command->list;
    uint64_t event = (uintptr_t)command->events.signal;

    if (command->covers && !list->in_order && !command->lists) {
        event = event ?: fl_mix(0, (uintptr_t)list) | 1;
        order(call, list, FL_WORK_SIGNAL, event);
        order(call, list, FL_WORK_AWAIT, event);
    } else {
        order(call, list, command->covers || list->in_order ? FL_WORK_SIGNAL : FL_WORK_MARK, event);
    }
}

/* A call may launch many parts. Only the latest stays open, so that events can cover the others. */
static void close_part(struct fl_call *call)
{
    if (call->op.launch)
        fl_work_close(call->op.launch, false);
    call->op.launch = 0;
}

static void launch_part(struct fl_call *call, struct fl_ze_command *command, struct fl_task task,
                        uint64_t event)
{
    close_part(call);
    command->launch.task = task;
    command->launch.event = event;
    fl_call_launch(call, &command->launch);
}

/* An in-order queue would take an event of an unordered list to cover more than it does. */
static void submit_steps(struct fl_call *call, struct fl_ze_command *command,
                         struct fl_ze_list *regular, size_t from, size_t to)
{
    bool trusted = regular->in_order || !command->list->in_order;

    if (regular->script.lacks_events && fl_options()->races) {
        close_part(call);
        order(call, command->list, FL_WORK_UNMODELLED, 0);
    }
    for (size_t i = from; i < to; i++) {
        struct fl_ze_step *step = &regular->script.steps[i];

        if (step->graph) {
            launch_part(call, command,
                        (struct fl_task){.type = FL_WORK_LIST,
                                         .name = step->name,
                                         .graph = step->graph,
                                         .batch = !FL_LOAD(regular->script.executed)},
                        trusted ? step->event : 0);
            FL_STORE(step->entry, call->op.launch);
            continue;
        }
        close_part(call);
        if (trusted || step->type == FL_WORK_SIGNAL || !step->event)
            order(call, command->list, step->type, step->event);
        else
            fl_track_unsure_order(
                &call->op,
                (struct fl_step){step->type == FL_WORK_MARK ? FL_WORK_SIGNAL : FL_WORK_AWAIT,
                                 step->event},
                command->list->queue);
    }
}

static struct fl_ze_list *regular_list(const struct fl_ze_command *command, uint32_t index)
{
    struct fl_ze_list *list = fl_ze_list_find(command->lists[index]);

    return list && !list->queue ? list : NULL;
}

static bool has_work(const struct fl_ze_list *regular)
{
    return !regular || regular->script.parts;
}

/* Up to and with the last launch. The steps after it can cover it only once the call returns. */
static void begin_lists(struct fl_call *call, struct fl_ze_command *command)
{
    uint32_t end = command->list_count;

    while (end && !has_work(regular_list(command, end - 1)))
        end--;
    command->work_end = end;
    for (uint32_t i = 0; i < end; i++) {
        struct fl_ze_list *regular = regular_list(command, i);

        if (!regular)
            launch_part(call, command, (struct fl_task){.type = FL_WORK_LIST}, 0);
        else
            submit_steps(call, command, regular, 0,
                         i + 1 < end ? regular->script.count : regular->script.work_end);
    }
}

static void end_lists(struct fl_call *call, struct fl_ze_command *command)
{
    uint64_t launch = call->op.launch;

    call->op.launch = 0;
    for (uint32_t i = 0; i < command->list_count; i++) {
        struct fl_ze_list *regular = regular_list(command, i);

        if (regular && i + 1 >= command->work_end)
            submit_steps(call, command, regular, regular->script.work_end, regular->script.count);
        if (regular)
            FL_STORE(regular->script.executed, true);
    }
    call->op.launch = launch;
}

static void refuse_lists(const struct fl_ze_command *command)
{
    for (uint32_t i = 0; i < command->work_end; i++) {
        const struct fl_ze_list *regular = regular_list(command, i);

        for (size_t step = 0; regular && step < regular->script.work_end; step++)
            if (regular->script.steps[step].graph)
                fl_work_close(FL_LOAD(regular->script.steps[step].entry), true);
    }
}

void fl_ze_command_begin(struct fl_call *call, struct fl_ze_command *command, const void *list)
{
    command->list = fl_ze_list_or_stand_in(&call->op, list, &command->stand_in);
    command->capture = fl_ze_capture_of(command->list, &command->events);
    if (command->capture || !command->list->queue)
        return;
    command->launch.queue = command->list->queue;
    command->launch.blocking = command->list->blocking;
    command->launch.event = (uintptr_t)command->events.signal;
    /* A copy of the layer's would escape the launch's events. */
    command->launch.may_sample = command->list->in_order && !command->list->blocking &&
                                 !command->list_count && !command->events.signal &&
                                 !command->events.count;
    order_waits(call, command);
    if (command->launch.task.type)
        fl_call_launch(call, &command->launch);
    else
        begin_lists(call, command);
}

static void add_to_capture(struct fl_call *call, const struct fl_ze_command *command)
{
    if (command->launch.task.type)
        fl_graph_add(&call->op, command->capture, 0, &command->launch.task);
    if (command->step)
        fl_graph_add(&call->op, command->capture, 0, &(struct fl_task){.type = command->step});
    for (uint32_t i = 0; i < command->list_count; i++) {
        const struct fl_ze_list *regular = regular_list(command, i);

        if (!regular)
            fl_graph_add_unknown(command->capture);
        for (size_t step = 0; regular && step < regular->script.work_end; step++) {
            struct fl_task part = {FL_WORK_LIST, .graph = regular->script.steps[step].graph};

            if (part.graph)
                fl_graph_add(&call->op, command->capture, 0, &part);
        }
    }
}

/* In order, an event covers all that is before it, so the work need not be cut before the task. */
static void add_to_script(struct fl_call *call, const struct fl_ze_command *command)
{
    struct fl_ze_list *list = command->list;
    const struct fl_task *task = &command->launch.task;

    order_waits(call, command);
    if (task->type)
        fl_ze_script_add(&call->op, &list->script, task,
                         list->in_order ? 0 : (uintptr_t)command->events.signal);
    if (!task->type || list->in_order)
        order_signal(call, command);
}

static void end_submission(struct fl_call *call, struct fl_ze_command *command, ze_result_t result)
{
    bool is_launch = call->op.launch && !command->lists;

    if (call->op.launch)
        fl_track_launch_end(&call->op, &command->launch, (int)result);
    if (is_launch)
        return;
    if (result != ZE_RESULT_SUCCESS) {
        /* A call that waits may fail for any of its own parts. */
        if (!command->launch.blocking)
            refuse_lists(command);
        return;
    }
    end_lists(call, command);
    order_signal(call, command);
    if (command->launch.blocking)
        fl_track_wait_end(
            &call->op,
            &(struct fl_wait){FL_WORK_WAIT_QUEUE, command->list->queue, .entries = fl_work_count()},
            !call->op.launch);
}

ze_result_t fl_ze_command_end(struct fl_call *call, struct fl_ze_command *command,
                              ze_result_t result)
{
    if (!command->capture && command->list->queue) {
        end_submission(call, command, result);
        return fl_ze_check_work(&call->op, result,
                                command->launch.task.type == FL_WORK_COPY ||
                                    command->launch.task.type == FL_WORK_FILL);
    }
    if (result == ZE_RESULT_SUCCESS)
        (command->capture ? add_to_capture : add_to_script)(call, command);
    return result;
}

ze_result_t fl_ze_list_destroy(struct fl_call *call, void *list)
{
    fl_ze_capture_ended(list, NULL, ZE_RESULT_ERROR_UNKNOWN);
    fl_ze_list_forget(list);
    return FL_FORWARD(call, ze_result_t(void *), list);
}
