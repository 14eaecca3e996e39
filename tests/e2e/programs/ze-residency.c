/* Where the layer makes Level Zero memory resident, and the faults that only Level Zero has. */
#include "on-ze.h"

#include <pthread.h>
#include <unistd.h>

#define ROUNDS 4000

/* A mask of the devices, as the driver has it. The layer must agree. */
static unsigned resident_on(const void *block)
{
    unsigned mask = SIM_ZE(is_resident)(block, 0) | SIM_ZE(is_resident)(block, 1) << 1;

    EXPECT(query(block).resident_devices, mask);
    return mask;
}

static unsigned long residency_calls(void)
{
    return ze.calls("zeContextMakeMemoryResident");
}

SCENARIO(ze_host_loop)
{
    for (int round = 0; round < ROUNDS; round++) {
        char *block = ze_allocate_host(ze_context, 4 * KIB); /* allocates */

        if (round == 0)
            SAY("address", block);
        OK(ze.launch(block, false));
        OK(ze.wait());
        OK(ze.free(block));
    }
    EXPECT(ze.calls("zeMemAllocHost"), ROUNDS);
    EXPECT(ze.calls("zeMemFree"), ROUNDS);
    EXPECT(residency_calls(), ROUNDS);
    EXPECT(ze.calls("zeContextEvictMemory"), 0);
}

SCENARIO(ze_residency_of_each_kind)
{
    ze_new_queue(ze_context, ze_devices[1]);
    SAY("host", resident_on(ze_allocate_host(ze_context, MIB)));
    SAY("device", resident_on(ze_allocate_device(ze_devices[1], MIB)));
    SAY("shared", resident_on(ze_allocate_shared(ze_devices[0], MIB)));
}

/* The argument says how device 1 comes into use. */
SCENARIO(ze_catch_up)
{
    char *host = ze_allocate_host(ze_context, MIB), *device = ze.allocate(MIB);
    char *elsewhere = ze_allocate_host(ze_new_context(), MIB);

    OK(ze.free(ze_allocate_host(ze_context, 2 * MIB)));
    EXPECT(resident_on(host), 1);

    unsigned long before = residency_calls();
    for (int repeat = 0; repeat < 2; repeat++) {
        if (strcmp(argument, "queue") == 0)
            ze_new_queue(ze_context, ze_devices[1]);
        else if (strcmp(argument, "list") == 0)
            ze_new_list(ze_context, ze_devices[1]);
        else
            ze_new_immediate_list(ze_devices[1]);
    }
    EXPECT(residency_calls() - before, 1);
    EXPECT(resident_on(host), 3);
    EXPECT(resident_on(device) & 2, 0);
    EXPECT(resident_on(elsewhere), 0);
}

static void *free_blocking(void *block)
{
    OK(ze_free_blocking(block));
    return NULL;
}

SCENARIO(ze_catch_up_during_a_blocking_free)
{
    char *going = ze_allocate_host(ze_context, MIB), *staying = ze_allocate_host(ze_context, MIB);
    pthread_t thread;

    SIM_ZE(delay)("zeMemFreeExt", 30 * 1000 * 1000);
    OK(pthread_create(&thread, NULL, free_blocking, going));
    while (!ze.calls("zeMemFreeExt"))
        usleep(1000);
    ze_new_queue(ze_context, ze_devices[1]);
    EXPECT(query(going).base, going);
    EXPECT(resident_on(staying), 3);
    _exit(0);
}

SCENARIO(ze_default_context)
{
    ze_context_handle_t (*get)(ze_driver_handle_t) = ze_extension("zeDriverGetDefaultContext");
    ze_context_handle_t context = get(ze_driver);
    char *early = ze_allocate_host(context, MIB);

    ze_new_queue(context, ze_devices[1]);
    EXPECT(resident_on(early), 2);
    EXPECT(resident_on(ze_allocate_host(context, MIB)), 2);
}

SCENARIO(ze_one_tile)
{
    ze_context_handle_t context = ze_new_context();
    ze_device_handle_t tiles[2];
    uint32_t count = 2;

    OK(ZE(zeDeviceGetSubDevices, ze_devices[1], &count, tiles));
    ze_new_queue(context, tiles[1]);

    char *block = ze_allocate_host(context, MIB);
    EXPECT(SIM_ZE(is_resident_on_tile)(block, 1, 1), true);
    EXPECT(SIM_ZE(is_resident_on_tile)(block, 1, 0), false);
    ze_new_queue(context, tiles[0]);
    EXPECT(resident_on(block), 2);
}

/* The new context gets the handle of the old one from malloc. */
SCENARIO(ze_reuse_a_context_handle)
{
    ze_context_handle_t context = ze_new_context();

    OK(ZE(zeCommandQueueDestroy, ze_new_queue(context, ze_devices[1])));
    OK(ZE(zeContextDestroy, context));
    EXPECT(resident_on(ze_allocate_host(ze_new_context(), MIB)), 0);
}

SCENARIO(ze_residency_fails)
{
    ze.fail_once("zeContextMakeMemoryResident");

    char *block = ze_allocate_host(ze_context, MIB); /* allocates */
    EXPECT(resident_on(block), 0);
    EXPECT(resident_on(ze_allocate_host(ze_context, MIB)), 1);
    touch(block, false);
}

SCENARIO(ze_read_through_a_struct)
{
    char *block = ze.allocate(MIB); /* allocates */

    SAY("address", block);
    OK(ze_launch_kernel("read_indirect", block));
    OK(ze.wait());
}

SCENARIO(ze_free_under_a_kernel)
{
    char *block = ze.allocate(MIB); /* allocates */

    start_touching(block + INSIDE, true);
    OK(ze_free_blocking(block)); /* frees */
    meet_the_fault();
}

SCENARIO(ze_evict_under_a_kernel)
{
    char *block = ze_allocate_host(ze_context, MIB); /* allocates */

    start_touching(block + INSIDE, false);
    OK(ZE(zeContextEvictMemory, ze_context, ze_devices[0], block, MIB)); /* evicts */
    meet_the_fault();
}

SCENARIO(ze_fault_in_the_driver)
{
    char *block = ze.allocate(MIB);

    SAY("address", SIM_ZE(fault_in_driver)());
    OK(ze.launch(block, false));
    meet_the_fault();
}

SCENARIO(ze_destroy_mapped_memory)
{
    char *base = map_new(ze.reserve(GRANULE), GRANULE); /* allocates */
    uint64_t physical = query(base).physical_handle;

    OK(ZE(zePhysicalMemDestroy, ze_context, (ze_physical_mem_handle_t)physical)); /* destroys */
    EXPECT(query(base).flags, FAULTLINE_FLAG_DANGLING);
    touch(base + INSIDE, false);
}

SCENARIO(ze_fault_on_an_immediate_list)
{
    ze_command_list_handle_t list = ze_new_immediate_list(ze_devices[1]);
    char *block = ze_allocate_device(ze_devices[1], MIB); /* allocates */

    OK(ze.free(block)); /* frees */
    SAY("address", block);
    OK(ze_append_kernel(list, "write_words", block));
    OK(ZE(zeCommandListDestroy, list));
}

SCENARIO(ze_wait_for_an_event)
{
    ze_event_pool_desc_t pool_desc = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, .count = 1};
    ze_event_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC};
    ze_command_list_handle_t list = ze_new_immediate_list(ze_devices[0]);
    ze_event_pool_handle_t pool;
    ze_event_handle_t event;

    OK(ZE(zeEventPoolCreate, ze_context, &pool_desc, 0, NULL, &pool));
    OK(ZE(zeEventCreate, pool, &desc, &event));
    OK(ze_append_kernel(list, "read_words", NULL));
    OK(ZE(zeCommandListAppendSignalEvent, list, event));
    SAY("result", ZE(zeEventHostSynchronize, event, UINT64_MAX));
}
