/* Events and fences. A fence is an event that a queue signals after a batch of lists. */
#include "sim.h"

struct _ze_event_pool_handle_t {
    bool counter_based;
};

#define COUNTER_BASED_EVENT_POOL_DESC 0x00020014

static ze_event_handle_t new_event(bool counter_based, bool signalled)
{
    ze_event_handle_t event = sim_new(sizeof *event);

    event->references = 1;
    event->counter_based = counter_based;
    event->signalled = signalled;
    return event;
}

void sim_event_release(ze_event_handle_t event)
{
    if (--event->references == 0)
        free(event);
}

ze_result_t sim_zeEventPoolCreate(ze_context_handle_t context, const ze_event_pool_desc_t *desc,
                                  uint32_t count, ze_device_handle_t *devices,
                                  ze_event_pool_handle_t *pool)
{
    SIM_CALL(zeEventPoolCreate);
    const ze_base_desc_t *extension = desc->pNext;

    *pool = sim_new(sizeof **pool);
    (*pool)->counter_based = extension && extension->stype == COUNTER_BASED_EVENT_POOL_DESC;
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zeEventPoolDestroy(ze_event_pool_handle_t pool)
{
    SIM_CALL(zeEventPoolDestroy);
    free(pool);
    return ZE_RESULT_SUCCESS;
}

/* A counter-based event counts as complete until it is first used. */
ze_result_t sim_zeEventCreate(ze_event_pool_handle_t pool, const ze_event_desc_t *desc,
                              ze_event_handle_t *event)
{
    SIM_CALL(zeEventCreate);
    *event = new_event(pool->counter_based, pool->counter_based);
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zexCounterBasedEventCreate2(ze_context_handle_t context, ze_device_handle_t device,
                                            const void *desc, ze_event_handle_t *event)
{
    SIM_CALL(zexCounterBasedEventCreate2);
    *event = new_event(true, true);
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zeEventDestroy(ze_event_handle_t event)
{
    SIM_CALL(zeEventDestroy);
    sim_event_release(event);
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zeEventHostSignal(ze_event_handle_t event)
{
    SIM_CALL(zeEventHostSignal);
    event->signalled = true;
    return ZE_RESULT_SUCCESS;
}

/* Work that has long been free to run may still have to wait for the old state. */
static ze_result_t reset(ze_event_handle_t event)
{
    if (event->signalled && event->references > 1)
        sim_run_all_queues();
    event->signalled = false;
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zeEventHostReset(ze_event_handle_t event)
{
    SIM_CALL(zeEventHostReset);
    return reset(event);
}

ze_result_t sim_zeEventHostSynchronize(ze_event_handle_t event, uint64_t timeout)
{
    SIM_CALL(zeEventHostSynchronize);
    return sim_event_wait(event, timeout);
}

ze_result_t sim_zeEventQueryStatus(ze_event_handle_t event)
{
    SIM_CALL(zeEventQueryStatus);
    return sim_event_wait(event, 0);
}

ze_result_t sim_zeFenceCreate(ze_command_queue_handle_t queue, const ze_fence_desc_t *desc,
                              ze_fence_handle_t *fence)
{
    SIM_CALL(zeFenceCreate);
    *fence = sim_new(sizeof **fence);
    (*fence)->event = new_event(true, desc->flags & ZE_FENCE_FLAG_SIGNALED);
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zeFenceDestroy(ze_fence_handle_t fence)
{
    SIM_CALL(zeFenceDestroy);
    sim_event_release(fence->event);
    free(fence);
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zeFenceHostSynchronize(ze_fence_handle_t fence, uint64_t timeout)
{
    SIM_CALL(zeFenceHostSynchronize);
    return sim_event_wait(fence->event, timeout);
}

ze_result_t sim_zeFenceQueryStatus(ze_fence_handle_t fence)
{
    SIM_CALL(zeFenceQueryStatus);
    return sim_event_wait(fence->event, 0);
}

ze_result_t sim_zeFenceReset(ze_fence_handle_t fence)
{
    SIM_CALL(zeFenceReset);
    return reset(fence->event);
}
