/* What a Level Zero program can observe of a guarded block. */
#include "on-ze.h"

SCENARIO(ze_describe_a_guarded_block)
{
    ze_memory_allocation_properties_t properties = {
        .stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    ze_device_handle_t device;
    void *block, *base;
    size_t size;

    OK(ZE(zeMemAllocDevice, ze_context, &desc, 1000, 4096, ze_devices[1], &block));
    EXPECT(query(block).flags, FAULTLINE_FLAG_GUARDED);
    EXPECT((uintptr_t)block % 4096, 0);
    OK(ZE(zeMemGetAddressRange, ze_context, (char *)block + 999, &base, &size));
    EXPECT(base, block);
    EXPECT(size, 1000);
    OK(ZE(zeMemGetAllocProperties, ze_context, block, &properties, &device));
    EXPECT(properties.type, ZE_MEMORY_TYPE_DEVICE);
    EXPECT(device, ze_devices[1]);
}

/* The argument is the policy. */
SCENARIO(ze_free_a_guarded_block_in_use)
{
    ze_memory_free_ext_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC,
                                      .freePolicy = (uint32_t)strtoul(argument, NULL, 0)};
    char *block = ze.allocate(KIB);

    OK(ze.launch(block, true));
    OK(ZE(zeMemFreeExt, ze_context, &desc, block));
    OK(ze.wait());
    OK(ze.free(ze.allocate(KIB)));
    EXPECT(ze.calls("zeVirtualMemUnmap"), 2);
}

SCENARIO(ze_destroy_a_context_with_guarded_blocks)
{
    ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    ze_context_handle_t context = ze_new_context();
    size_t before = SIM_ZE(ranges)(NULL, 0);
    void *freed, *live;

    OK(ZE(zeMemAllocDevice, context, &desc, KIB, 0, ze_devices[0], &freed));
    OK(ZE(zeMemAllocDevice, context, &desc, KIB, 0, ze_devices[0], &live));
    OK(ZE(zeMemFree, context, freed));
    OK(ZE(zeContextDestroy, context));
    EXPECT(query(live).size, 0);
    EXPECT(SIM_ZE(ranges)(NULL, 0), before);
    EXPECT(ze.calls("zePhysicalMemDestroy"), 2);
}

SCENARIO(ze_export_a_guarded_block)
{
    ze_ipc_mem_handle_t handle;

    ZE(zeMemGetIpcHandle, ze_context, ze.allocate(KIB), &handle);
}

SCENARIO(ze_allocate_on_a_full_device)
{
    ze_device_mem_alloc_desc_t device = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    ze_host_mem_alloc_desc_t host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    void *block;

    fill_the_device("zeMemAllocShared");
    OK(ZE(zeMemAllocShared, ze_context, &device, &host, MIB, 0, ze_devices[0], &block));
}
