/* What every Level Zero example needs: the first GPU, and a way to run a kernel on it. */
#ifndef ZE_COMMON_H
#define ZE_COMMON_H

#include "ze-kernels.h"

#include <level_zero/ze_api.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) check(call, #call)

struct gpu {
    ze_driver_handle_t driver;
    ze_device_handle_t device;
    ze_context_handle_t context;
    ze_command_queue_handle_t queue;
    ze_command_list_handle_t list;
    ze_module_handle_t module;
};

static inline void check(ze_result_t result, const char *call)
{
    if (result != ZE_RESULT_SUCCESS) {
        fprintf(stderr, "%s failed: 0x%x\n", call, result);
        exit(1);
    }
}

static inline struct gpu open_gpu(void)
{
    ze_context_desc_t context = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_command_queue_desc_t queue = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
    ze_command_list_desc_t list = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    ze_module_desc_t module = {
        .stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
        .format = ZE_MODULE_FORMAT_IL_SPIRV,
        .inputSize = sizeof kernels_spirv,
        .pInputModule = (const uint8_t *)kernels_spirv,
    };
    struct gpu gpu = {0};
    uint32_t count = 1;

    CHECK(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    CHECK(zeDriverGet(&count, &gpu.driver));
    CHECK(zeDeviceGet(gpu.driver, &count, &gpu.device));
    CHECK(zeContextCreate(gpu.driver, &context, &gpu.context));
    CHECK(zeCommandQueueCreate(gpu.context, gpu.device, &queue, &gpu.queue));
    CHECK(zeCommandListCreate(gpu.context, gpu.device, &list, &gpu.list));
    CHECK(zeModuleCreate(gpu.context, gpu.device, &module, &gpu.module, NULL));
    return gpu;
}

static inline void close_gpu(const struct gpu *gpu)
{
    CHECK(zeModuleDestroy(gpu->module));
    CHECK(zeCommandListDestroy(gpu->list));
    CHECK(zeCommandQueueDestroy(gpu->queue));
    CHECK(zeContextDestroy(gpu->context));
}

static inline ze_kernel_handle_t find_kernel(const struct gpu *gpu, const char *name)
{
    ze_kernel_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name};
    ze_kernel_handle_t kernel;

    CHECK(zeKernelCreate(gpu->module, &desc, &kernel));
    CHECK(zeKernelSetGroupSize(kernel, 1, 1, 1));
    return kernel;
}

/* Launches a kernel with that many work-items, and waits for it. */
static inline void run_kernel(const struct gpu *gpu, ze_kernel_handle_t kernel, uint32_t items)
{
    ze_command_list_handle_t list = gpu->list;
    ze_group_count_t groups = {items, 1, 1};

    CHECK(zeCommandListAppendLaunchKernel(list, kernel, &groups, NULL, 0, NULL));
    CHECK(zeCommandListClose(list));
    CHECK(zeCommandQueueExecuteCommandLists(gpu->queue, 1, &list, NULL));
    CHECK(zeCommandQueueSynchronize(gpu->queue, UINT64_MAX));
    CHECK(zeCommandListReset(list));
}

#endif
