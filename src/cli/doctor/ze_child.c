#include "cli/doctor/ze_child.h"

#include "cli/doctor/calls.h"

#ifdef HAVE_ZE
#include <level_zero/ze_api.h>
#include <stdio.h>

#define MAX_DRIVERS 8
#define MAX_GPUS 64
#define INTEL 0x8086
#define XE2 20 /* the architecture's number */

/* Intel's driver may keep a freed allocation of up to 256 MiB mapped. */
#define FAULT_SIZE (320 * FL_MIB)

/* ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT and its structure, which older headers lack. */
#define DEVICE_IP_VERSION 0x1000f

struct ip_version {
    ze_base_properties_t base;
    uint32_t version; /* the architecture is in its top 10 bits */
};

/* SPIR-V for: kernel void write_indirect(ulong address) { *(global uint *)address = 1; }
 * The address goes as a number, since the driver looks up a pointer argument, and may refuse a
 * freed one.
 */
#define OP(code, words) ((words) << 16 | (code))
/* clang-format off */
enum { KERNEL = 1, VOID, ULONG, UINT, POINTER, FUNCTION, ONE, ADDRESS, ENTRY, TARGET, ID_LIMIT };

static const uint32_t spirv[] = {
    0x07230203, 0x00010000, 0, ID_LIMIT, 0,     /* version 1.0 */
    OP(17, 2), 4, OP(17, 2), 6, OP(17, 2), 11,  /* capabilities: Addresses, Kernel, Int64 */
    OP(14, 3), 2, 2,                            /* memory model: Physical64, OpenCL */
    OP(15, 7), 6, KERNEL, 0x74697277, 0x6e695f65, 0x65726964, 0x00007463, /* the entry's name */
    OP(3, 3), 3, 102000,                        /* source: OpenCL C 1.2 */
    OP(19, 2), VOID,
    OP(21, 4), ULONG, 64, 0,
    OP(21, 4), UINT, 32, 0,
    OP(32, 4), POINTER, 5, UINT,                /* to global memory */
    OP(33, 4), FUNCTION, VOID, ULONG,
    OP(43, 4), UINT, ONE, 1,
    OP(54, 5), VOID, KERNEL, 0, FUNCTION,
    OP(55, 3), ULONG, ADDRESS,                  /* its parameter */
    OP(248, 2), ENTRY,
    OP(120, 4), POINTER, TARGET, ADDRESS,       /* convert */
    OP(62, 5), TARGET, ONE, 2, 4,               /* store, aligned to 4 */
    OP(253, 1), OP(56, 1),                      /* return, and end */
};
/* clang-format on */

struct gpu {
    ze_driver_handle_t driver;
    ze_device_handle_t device;
    ze_context_handle_t context;
};

/* Intel's driver backs unmapped addresses with a scratch page, except on Ponte Vecchio and from Xe2
 * on. One that is too old to tell the architecture is older than Xe2.
 */
static bool has_scratch_page(const ze_device_properties_t *properties, uint32_t architecture)
{
    uint32_t id = properties->deviceId;
    bool ponte_vecchio = (id & ~0xfU) == 0x0bd0 || id == 0x0b69 || id == 0x0b6e;

    return properties->vendorId == INTEL && !ponte_vecchio && architecture < XE2;
}

static bool count_if_gpu(ze_device_handle_t device, struct fl_probe_facts *facts)
{
    struct ip_version ip = {.base.stype = (ze_structure_type_t)DEVICE_IP_VERSION};
    ze_device_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES,
                                         .pNext = &ip};

    FL_PROBE_CALL(zeDeviceGetProperties, device, &properties);
    if (properties.type != ZE_DEVICE_TYPE_GPU)
        return false;
    facts->gpus++;
    if (has_scratch_page(&properties, ip.version >> 22) && !facts->faultless++)
        snprintf(facts->faultless_name, sizeof facts->faultless_name, "%.63s", properties.name);
    return true;
}

static struct gpu open_gpu(unsigned number, struct fl_probe_facts *facts)
{
    ze_context_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    int result = FL_PROBE_TRY(zeInit, ZE_INIT_FLAG_GPU_ONLY);
    ze_driver_handle_t drivers[MAX_DRIVERS];
    uint32_t driver_count = MAX_DRIVERS;
    struct gpu gpu = {0};

    if (result == ZE_RESULT_ERROR_UNINITIALIZED)
        fl_probe_no_gpu();
    fl_probe_check("zeInit", result);
    FL_PROBE_CALL(zeDriverGet, &driver_count, drivers);
    for (uint32_t i = 0; i < driver_count; i++) {
        ze_device_handle_t devices[MAX_GPUS];
        uint32_t count = 0;

        /* Old loaders wrap as many handles as were asked for. */
        FL_PROBE_CALL(zeDeviceGet, drivers[i], &count, NULL);
        count = (uint32_t)fl_min(count, MAX_GPUS);
        if (count)
            FL_PROBE_CALL(zeDeviceGet, drivers[i], &count, devices);
        for (uint32_t j = 0; j < count; j++)
            if (count_if_gpu(devices[j], facts) && facts->gpus == number + 1)
                gpu = (struct gpu){drivers[i], devices[j], NULL};
    }
    if (!gpu.device)
        fl_probe_no_gpu();
    FL_PROBE_CALL(zeContextCreate, gpu.driver, &desc, &gpu.context);
    return gpu;
}

static void *allocate(const struct gpu *gpu, size_t size)
{
    ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    void *pointer;

    FL_PROBE_CALL(zeMemAllocDevice, gpu->context, &desc, size, 0, gpu->device, &pointer);
    return pointer;
}

void fl_probe_ze_allocate(void)
{
    struct fl_probe_facts facts = {0};
    struct gpu gpu = open_gpu(0, &facts);

    fl_probe_send(&facts);
    allocate(&gpu, FL_PROBE_SIZE);
}

static ze_kernel_handle_t make_kernel(const struct gpu *gpu)
{
    ze_module_desc_t code = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                             .format = ZE_MODULE_FORMAT_IL_SPIRV,
                             .inputSize = sizeof spirv,
                             .pInputModule = (const uint8_t *)spirv};
    ze_kernel_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC,
                             .pKernelName = "write_indirect"};
    ze_module_handle_t module;
    ze_kernel_handle_t kernel;

    FL_PROBE_CALL(zeModuleCreate, gpu->context, gpu->device, &code, &module, NULL);
    FL_PROBE_CALL(zeKernelCreate, module, &desc, &kernel);
    FL_PROBE_CALL(zeKernelSetGroupSize, kernel, 1, 1, 1);
    FL_PROBE_CALL(zeKernelSetIndirectAccess, kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE);
    return kernel;
}

static int run(ze_command_queue_handle_t queue, ze_command_list_handle_t list)
{
    return FL_PROBE_TRY(zeCommandQueueExecuteCommandLists, queue, 1, &list, NULL)
               ?: FL_PROBE_TRY(zeCommandQueueSynchronize, queue, UINT64_MAX);
}

void fl_probe_ze_make_fault(unsigned number)
{
    ze_command_queue_desc_t queue_desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
    ze_command_list_desc_t list_desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    struct fl_probe_facts facts = {0};
    struct gpu gpu = open_gpu(number, &facts);
    ze_kernel_handle_t kernel = make_kernel(&gpu);
    void *block = allocate(&gpu, FAULT_SIZE);
    uint64_t target = (uintptr_t)block + FAULT_SIZE / 2;
    ze_command_queue_handle_t queue;
    ze_command_list_handle_t list;

    FL_PROBE_CALL(zeCommandQueueCreate, gpu.context, gpu.device, &queue_desc, &queue);
    FL_PROBE_CALL(zeCommandListCreate, gpu.context, gpu.device, &list_desc, &list);
    FL_PROBE_CALL(zeKernelSetArgumentValue, kernel, 0, sizeof target, &target);
    FL_PROBE_CALL(zeCommandListAppendLaunchKernel, list, kernel, &(ze_group_count_t){1, 1, 1}, NULL,
                  0, NULL);
    FL_PROBE_CALL(zeCommandListClose, list);
    fl_probe_check("a correct kernel", run(queue, list));
    FL_PROBE_CALL(zeMemFree, gpu.context, block);
    facts.target = target;
    fl_probe_send(&facts);
    /* With some kernel drivers, only the next submission meets the fault. */
    if (!run(queue, list))
        run(queue, list);
}
#endif
