#include "on-ze.h"

#include <level_zero/ze_ddi.h>

ze_driver_handle_t ze_driver;
ze_device_handle_t ze_devices[2];
ze_context_handle_t ze_context;

static void *loader;
static ze_command_queue_handle_t the_queue;
static ze_command_list_handle_t the_list;
static ze_module_handle_t the_module;

#define SLOT(Table, type, Name)                            \
    {                                                      \
        "ze" #Table #Name, "zeGet" #Table "ProcAddrTable", \
            offsetof(ze_##type##_dditable_t, pfn##Name)    \
    }

static const struct slot {
    const char *function, *getter;
    size_t offset;
} slots[] = {
    SLOT(Context, context, MakeMemoryResident),
    SLOT(Context, context, EvictMemory),
    SLOT(CommandQueue, command_queue, Create),
    SLOT(CommandQueue, command_queue, ExecuteCommandLists),
    SLOT(CommandQueue, command_queue, Synchronize),
    SLOT(CommandList, command_list, Create),
    SLOT(CommandList, command_list, AppendLaunchKernel),
    SLOT(Driver, driver, GetExtensionFunctionAddress),
    SLOT(Mem, mem, AllocHost),
    SLOT(Mem, mem, AllocDevice),
    SLOT(Mem, mem, AllocShared),
    SLOT(Mem, mem, Free),
    SLOT(Mem, mem, FreeExt),
    SLOT(Mem, mem, OpenIpcHandle),
    SLOT(Mem, mem, CloseIpcHandle),
    SLOT(PhysicalMem, physical_mem, Create),
    SLOT(PhysicalMem, physical_mem, Destroy),
    SLOT(VirtualMem, virtual_mem, Reserve),
    SLOT(VirtualMem, virtual_mem, Free),
    SLOT(VirtualMem, virtual_mem, Map),
    SLOT(VirtualMem, virtual_mem, Unmap),
    SLOT(VirtualMem, virtual_mem, SetAccessAttribute),
    {0},
};

static void *read_slot(const struct slot *slot)
{
    ze_result_t (*get)(ze_api_version_t, void *) = symbol(loader, slot->getter);
    void *table[256] = {0}; /* room for a newer loader's */

    OK(get(ZE_API_VERSION_CURRENT, table));
    return table[slot->offset / sizeof(void *)];
}

void *ze_find(const char *name)
{
    for (const struct slot *slot = slots; route_is("tables") && slot->function; slot++)
        if (strcmp(name, slot->function) == 0)
            return read_slot(slot);
    return symbol(loader, name);
}

void *ze_extension(const char *name)
{
    void *function;

    OK(ZE(zeDriverGetExtensionFunctionAddress, ze_driver, name, &function));
    return function;
}

ze_context_handle_t ze_new_context(void)
{
    ze_context_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_context_handle_t context;

    OK(ZE(zeContextCreate, ze_driver, &desc, &context));
    return context;
}

static const ze_command_queue_desc_t queue_desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};

ze_command_queue_handle_t ze_new_queue(ze_context_handle_t context, ze_device_handle_t device)
{
    ze_command_queue_handle_t queue;

    OK(ZE(zeCommandQueueCreate, context, device, &queue_desc, &queue));
    return queue;
}

ze_command_list_handle_t ze_new_list(ze_context_handle_t context, ze_device_handle_t device)
{
    ze_command_list_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    ze_command_list_handle_t list;

    OK(ZE(zeCommandListCreate, context, device, &desc, &list));
    return list;
}

ze_command_list_handle_t ze_new_immediate_list(ze_device_handle_t device)
{
    ze_command_list_handle_t list;

    OK(ZE(zeCommandListCreateImmediate, ze_context, device, &queue_desc, &list));
    return list;
}

/* The simulated driver takes any bytes for a module. */
static void ze_open(void)
{
    ze_module_desc_t module = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                               .inputSize = 1,
                               .pInputModule = (const uint8_t *)""};
    uint32_t drivers = 1, devices = 2;

    loader = open_driver("libze_loader.so.1");
    OK(ZE(zeInit, 0));
    OK(ZE(zeDriverGet, &drivers, &ze_driver));
    OK(ZE(zeDeviceGet, ze_driver, &devices, ze_devices));
    ze_context = ze_new_context();
    the_queue = ze_new_queue(ze_context, ze_devices[0]);
    the_list = ze_new_list(ze_context, ze_devices[0]);
    OK(ZE(zeModuleCreate, ze_context, ze_devices[0], &module, &the_module, NULL));
}

static const ze_host_mem_alloc_desc_t on_host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
static const ze_device_mem_alloc_desc_t on_device = {
    .stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
};

char *ze_allocate_host(ze_context_handle_t context, size_t size)
{
    void *base;

    OK(ZE(zeMemAllocHost, context, &on_host, size, 0, &base));
    return base;
}

char *ze_allocate_device(ze_device_handle_t device, size_t size)
{
    void *base;

    OK(ZE(zeMemAllocDevice, ze_context, &on_device, size, 0, device, &base));
    return base;
}

char *ze_allocate_shared(ze_device_handle_t device, size_t size)
{
    void *base;

    OK(ZE(zeMemAllocShared, ze_context, &on_device, &on_host, size, 0, device, &base));
    return base;
}

static char *ze_allocate(size_t size)
{
    return ze_allocate_device(ze_devices[0], size);
}

static int ze_free(void *base)
{
    return ZE(zeMemFree, ze_context, base);
}

int ze_free_blocking(void *base)
{
    ze_memory_free_ext_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC,
                                      .freePolicy =
                                          ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE};

    return ZE(zeMemFreeExt, ze_context, &desc, base);
}

static char *ze_reserve(size_t size)
{
    void *base;

    OK(ZE(zeVirtualMemReserve, ze_context, NULL, size, &base));
    return base;
}

static int ze_unreserve(void *base, size_t size)
{
    return ZE(zeVirtualMemFree, ze_context, base, size);
}

static uint64_t ze_create(size_t size)
{
    ze_physical_mem_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, .size = size};
    ze_physical_mem_handle_t physical;

    OK(ZE(zePhysicalMemCreate, ze_context, ze_devices[0], &desc, &physical));
    return (uintptr_t)physical;
}

static int ze_map(void *base, size_t size, uint64_t physical)
{
    return ZE(zeVirtualMemMap, ze_context, base, size, (ze_physical_mem_handle_t)physical, 0,
              ZE_MEMORY_ACCESS_ATTRIBUTE_NONE);
}

static int ze_set_access(void *base, size_t size, enum faultline_access access)
{
    static const ze_memory_access_attribute_t attributes[] = {
        [FAULTLINE_ACCESS_NONE] = ZE_MEMORY_ACCESS_ATTRIBUTE_NONE,
        [FAULTLINE_ACCESS_READ] = ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY,
        [FAULTLINE_ACCESS_READ_WRITE] = ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE,
    };

    return ZE(zeVirtualMemSetAccessAttribute, ze_context, base, size, attributes[access]);
}

static int ze_unmap(void *base, size_t size)
{
    return ZE(zeVirtualMemUnmap, ze_context, base, size);
}

int ze_append_kernel(ze_command_list_handle_t list, const char *name, const void *address)
{
    ze_kernel_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name};
    ze_group_count_t one = {1, 1, 1};
    ze_kernel_handle_t kernel;

    OK(ZE(zeKernelCreate, the_module, &desc, &kernel));
    OK(ZE(zeKernelSetArgumentValue, kernel, 0, sizeof address, &address));

    ze_result_t result = ZE(zeCommandListAppendLaunchKernel, list, kernel, &one, NULL, 0, NULL);
    OK(ZE(zeKernelDestroy, kernel));
    return result;
}

int ze_launch_kernel(const char *name, const void *address)
{
    OK(ZE(zeCommandListReset, the_list));
    OK(ze_append_kernel(the_list, name, address));
    OK(ZE(zeCommandListClose, the_list));
    return ZE(zeCommandQueueExecuteCommandLists, the_queue, 1, &the_list, NULL);
}

static int ze_launch(const void *address, bool write)
{
    return ze_launch_kernel(write ? "write_words" : "read_words", address);
}

static int ze_wait(void)
{
    return ZE(zeCommandQueueSynchronize, the_queue, UINT64_MAX);
}

static void ze_place(const void *address)
{
    SIM_ZE(next_address)((uintptr_t)address);
}

static void ze_drop(const void *base)
{
    EXPECT(SIM_ZE(drop)(base), true);
}

static void ze_fail_once(const char *function)
{
    SIM_ZE(fail)(function, 1, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
}

static unsigned long ze_calls(const char *function)
{
    return SIM_ZE(calls)(function);
}

const struct gpu ze = {
    .name = "ze",
    .platform = FAULTLINE_PLATFORM_LEVEL_ZERO,
    .open = ze_open,
    .allocate = ze_allocate,
    .free = ze_free,
    .reserve = ze_reserve,
    .unreserve = ze_unreserve,
    .create = ze_create,
    .map = ze_map,
    .set_access = ze_set_access,
    .unmap = ze_unmap,
    .launch = ze_launch,
    .wait = ze_wait,
    .place = ze_place,
    .drop = ze_drop,
    .fail_once = ze_fail_once,
    .calls = ze_calls,
    .allocator = "zeMemAllocDevice",
    .freer = "zeMemFree",
    .mapper = "zeVirtualMemMap",
    .unmapper = "zeVirtualMemUnmap",
};
