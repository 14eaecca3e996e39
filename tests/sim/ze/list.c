/* Command lists. A regular one keeps its commands; an immediate one has a queue of its own. */
#include "sim.h"

#include <utlist.h>

struct _ze_command_list_handle_t {
    ze_command_queue_handle_t queue;
    struct sim_command *commands;
};

static void add(ze_command_list_handle_t list, struct sim_command command)
{
    if (list->queue) {
        sim_queue_push(list->queue, &command);
    } else {
        struct sim_command *copy = sim_command_copy(&command);

        DL_APPEND(list->commands, copy);
    }
}

/* Appends the waits, the command if there is one, and the signal. */
static ze_result_t append(ze_command_list_handle_t list, const struct sim_command *command,
                          ze_event_handle_t signal, uint32_t count, ze_event_handle_t *waits)
{
    if (list->queue && sim_gpu_submit_result())
        return sim_gpu_submit_result();
    for (uint32_t i = 0; i < count; i++)
        add(list, (struct sim_command){.type = SIM_WAIT, .event = waits[i]});
    if (command)
        add(list, *command);
    if (signal)
        add(list, (struct sim_command){.type = SIM_SIGNAL, .event = signal});
    return list->queue ? sim_queue_submitted(list->queue) : ZE_RESULT_SUCCESS;
}

static ze_result_t create(ze_context_handle_t context, ze_device_handle_t device,
                          const ze_command_queue_desc_t *immediate, ze_command_list_handle_t *list)
{
    if (!context || !device)
        return ZE_RESULT_ERROR_INVALID_NULL_HANDLE;
    *list = sim_new(sizeof **list);
    if (immediate)
        (*list)->queue = sim_queue_new(device, immediate);
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zeCommandListCreate(ze_context_handle_t context, ze_device_handle_t device,
                                    const ze_command_list_desc_t *desc,
                                    ze_command_list_handle_t *list)
{
    SIM_CALL(zeCommandListCreate);
    return create(context, device, NULL, list);
}

ze_result_t sim_zeCommandListCreateImmediate(ze_context_handle_t context, ze_device_handle_t device,
                                             const ze_command_queue_desc_t *desc,
                                             ze_command_list_handle_t *list)
{
    SIM_CALL(zeCommandListCreateImmediate);
    return create(context, device, desc, list);
}

ze_result_t sim_zeCommandListDestroy(ze_command_list_handle_t list)
{
    SIM_CALL(zeCommandListDestroy);
    if (list->queue)
        sim_queue_free(list->queue);
    sim_commands_free(&list->commands);
    free(list);
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zeCommandListClose(ze_command_list_handle_t list)
{
    SIM_CALL(zeCommandListClose);
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zeCommandListReset(ze_command_list_handle_t list)
{
    SIM_CALL(zeCommandListReset);
    sim_commands_free(&list->commands);
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zeCommandListHostSynchronize(ze_command_list_handle_t list, uint64_t timeout)
{
    SIM_CALL(zeCommandListHostSynchronize);
    return list->queue ? sim_queue_wait(list->queue, timeout) : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

ze_result_t sim_zeCommandQueueExecuteCommandLists(ze_command_queue_handle_t queue, uint32_t count,
                                                  ze_command_list_handle_t *lists,
                                                  ze_fence_handle_t fence)
{
    SIM_CALL(zeCommandQueueExecuteCommandLists);
    if (sim_gpu_submit_result())
        return sim_gpu_submit_result();
    for (uint32_t i = 0; i < count; i++)
        for (const struct sim_command *command = lists[i]->commands; command;
             command = command->next)
            sim_queue_push(queue, command);
    if (fence)
        sim_queue_push(queue, &(struct sim_command){.type = SIM_SIGNAL, .event = fence->event});
    return sim_queue_submitted(queue);
}

/* As in NEO, a host address that no allocation holds at this moment is ordinary memory. */
static struct sim_operand operand(const void *ptr)
{
    bool plain = (intptr_t)ptr >= (intptr_t)SIM_GRANULE && !sim_memory_at(ptr) &&
                 !sim_range_holding(SIM_RESERVATIONS, (uintptr_t)ptr);

    return (struct sim_operand){true, plain ? SIM_REACH_PLAIN : SIM_REACH_COPY, (uintptr_t)ptr};
}

ze_result_t sim_zeCommandListAppendMemoryCopy(ze_command_list_handle_t list, void *to,
                                              const void *from, size_t size,
                                              ze_event_handle_t signal, uint32_t count,
                                              ze_event_handle_t *waits)
{
    SIM_CALL(zeCommandListAppendMemoryCopy);
    struct sim_command copy = {.work = {.from = operand(from), .to = operand(to), .size = size}};

    return append(list, &copy, signal, count, waits);
}

ze_result_t sim_zeCommandListAppendMemoryFill(ze_command_list_handle_t list, void *ptr,
                                              const void *pattern, size_t pattern_size, size_t size,
                                              ze_event_handle_t signal, uint32_t count,
                                              ze_event_handle_t *waits)
{
    SIM_CALL(zeCommandListAppendMemoryFill);
    struct sim_command fill = {
        .work = {.to = operand(ptr), .size = size, .pattern_size = pattern_size}};

    if (__builtin_popcountl(pattern_size) != 1 || pattern_size > sizeof fill.work.pattern)
        return ZE_RESULT_ERROR_INVALID_SIZE;
    memcpy(fill.work.pattern, pattern, pattern_size);
    return append(list, &fill, signal, count, waits);
}

static ze_result_t check_hint(const void *ptr)
{
    return sim_range_holding(SIM_BLOCKS, (uintptr_t)ptr) ? ZE_RESULT_SUCCESS
                                                         : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

ze_result_t sim_zeCommandListAppendMemoryPrefetch(ze_command_list_handle_t list, const void *ptr,
                                                  size_t size)
{
    SIM_CALL(zeCommandListAppendMemoryPrefetch);
    return check_hint(ptr);
}

ze_result_t sim_zeCommandListAppendMemAdvise(ze_command_list_handle_t list,
                                             ze_device_handle_t device, const void *ptr,
                                             size_t size, ze_memory_advice_t advice)
{
    SIM_CALL(zeCommandListAppendMemAdvise);
    return check_hint(ptr);
}

ze_result_t sim_zeCommandListAppendLaunchKernel(ze_command_list_handle_t list,
                                                ze_kernel_handle_t kernel,
                                                const ze_group_count_t *groups,
                                                ze_event_handle_t signal, uint32_t count,
                                                ze_event_handle_t *waits)
{
    SIM_CALL(zeCommandListAppendLaunchKernel);
    return append(list, &(struct sim_command){.work = sim_kernel_work(kernel, groups)}, signal,
                  count, waits);
}

ze_result_t sim_zeCommandListAppendLaunchCooperativeKernel(ze_command_list_handle_t list,
                                                           ze_kernel_handle_t kernel,
                                                           const ze_group_count_t *groups,
                                                           ze_event_handle_t signal, uint32_t count,
                                                           ze_event_handle_t *waits)
{
    SIM_CALL(zeCommandListAppendLaunchCooperativeKernel);
    return append(list, &(struct sim_command){.work = sim_kernel_work(kernel, groups)}, signal,
                  count, waits);
}

ze_result_t sim_zeCommandListAppendBarrier(ze_command_list_handle_t list, ze_event_handle_t signal,
                                           uint32_t count, ze_event_handle_t *waits)
{
    SIM_CALL(zeCommandListAppendBarrier);
    return append(list, NULL, signal, count, waits);
}

ze_result_t sim_zeCommandListAppendSignalEvent(ze_command_list_handle_t list,
                                               ze_event_handle_t event)
{
    SIM_CALL(zeCommandListAppendSignalEvent);
    return append(list, NULL, event, 0, NULL);
}

ze_result_t sim_zeCommandListAppendWaitOnEvents(ze_command_list_handle_t list, uint32_t count,
                                                ze_event_handle_t *waits)
{
    SIM_CALL(zeCommandListAppendWaitOnEvents);
    return append(list, NULL, NULL, count, waits);
}

ze_result_t sim_zeCommandListAppendEventReset(ze_command_list_handle_t list,
                                              ze_event_handle_t event)
{
    SIM_CALL(zeCommandListAppendEventReset);
    return append(list, &(struct sim_command){.type = SIM_RESET, .event = event}, NULL, 0, NULL);
}
