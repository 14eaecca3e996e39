/* The functions that the driver has. These lists yield their declarations, the loader's tables,
 * and the names that the controls accept. */
#ifndef SIM_ZE_CALLS_H
#define SIM_ZE_CALLS_H

/* clang-format off */
#define SIM_GLOBAL_CALLS(X) \
    X(ze, Init)
#define SIM_DRIVER_CALLS(X) \
    X(zeDriver, Get) X(zeDriver, GetApiVersion) X(zeDriver, GetProperties) \
    X(zeDriver, GetIpcProperties) X(zeDriver, GetExtensionProperties) \
    X(zeDriver, GetExtensionFunctionAddress)
#define SIM_DEVICE_CALLS(X) \
    X(zeDevice, Get) X(zeDevice, GetSubDevices) X(zeDevice, GetProperties) \
    X(zeDevice, GetComputeProperties) X(zeDevice, GetModuleProperties) \
    X(zeDevice, GetCommandQueueGroupProperties) X(zeDevice, GetMemoryProperties) \
    X(zeDevice, GetMemoryAccessProperties) X(zeDevice, GetCacheProperties) \
    X(zeDevice, GetImageProperties) X(zeDevice, CanAccessPeer) X(zeDevice, GetStatus)
#define SIM_CONTEXT_CALLS(X) \
    X(zeContext, Create) X(zeContext, CreateEx) X(zeContext, Destroy) X(zeContext, GetStatus) \
    X(zeContext, MakeMemoryResident) X(zeContext, EvictMemory)
#define SIM_COMMAND_QUEUE_CALLS(X) \
    X(zeCommandQueue, Create) X(zeCommandQueue, Destroy) X(zeCommandQueue, ExecuteCommandLists) \
    X(zeCommandQueue, Synchronize)
#define SIM_COMMAND_LIST_CALLS(X) \
    X(zeCommandList, Create) X(zeCommandList, CreateImmediate) X(zeCommandList, Destroy) \
    X(zeCommandList, Close) X(zeCommandList, Reset) X(zeCommandList, AppendBarrier) \
    X(zeCommandList, AppendMemoryCopy) X(zeCommandList, AppendMemoryFill) \
    X(zeCommandList, AppendMemoryPrefetch) X(zeCommandList, AppendMemAdvise) \
    X(zeCommandList, AppendSignalEvent) X(zeCommandList, AppendWaitOnEvents) \
    X(zeCommandList, AppendEventReset) X(zeCommandList, AppendLaunchKernel) \
    X(zeCommandList, AppendLaunchCooperativeKernel)
#define SIM_FENCE_CALLS(X) \
    X(zeFence, Create) X(zeFence, Destroy) X(zeFence, HostSynchronize) X(zeFence, QueryStatus) \
    X(zeFence, Reset)
#define SIM_EVENT_POOL_CALLS(X) \
    X(zeEventPool, Create) X(zeEventPool, Destroy)
#define SIM_EVENT_CALLS(X) \
    X(zeEvent, Create) X(zeEvent, Destroy) X(zeEvent, HostSignal) X(zeEvent, HostSynchronize) \
    X(zeEvent, QueryStatus) X(zeEvent, HostReset)
#define SIM_MODULE_CALLS(X) \
    X(zeModule, Create) X(zeModule, Destroy)
#define SIM_KERNEL_CALLS(X) \
    X(zeKernel, Create) X(zeKernel, Destroy) X(zeKernel, SetGroupSize) \
    X(zeKernel, SetArgumentValue) X(zeKernel, SetIndirectAccess) X(zeKernel, GetName)
#define SIM_MEM_CALLS(X) \
    X(zeMem, AllocShared) X(zeMem, AllocDevice) X(zeMem, AllocHost) X(zeMem, Free) \
    X(zeMem, FreeExt) X(zeMem, GetAllocProperties) X(zeMem, GetAddressRange) \
    X(zeMem, GetIpcHandle) X(zeMem, OpenIpcHandle) X(zeMem, CloseIpcHandle)
#define SIM_PHYSICAL_MEM_CALLS(X) \
    X(zePhysicalMem, Create) X(zePhysicalMem, Destroy)
#define SIM_VIRTUAL_MEM_CALLS(X) \
    X(zeVirtualMem, Reserve) X(zeVirtualMem, Free) X(zeVirtualMem, QueryPageSize) \
    X(zeVirtualMem, Map) X(zeVirtualMem, Unmap) X(zeVirtualMem, SetAccessAttribute) \
    X(zeVirtualMem, GetAccessAttribute)

#define SIM_TABLE_CALLS(X) \
    SIM_GLOBAL_CALLS(X) SIM_DRIVER_CALLS(X) SIM_DEVICE_CALLS(X) SIM_CONTEXT_CALLS(X) \
    SIM_COMMAND_QUEUE_CALLS(X) SIM_COMMAND_LIST_CALLS(X) SIM_FENCE_CALLS(X) \
    SIM_EVENT_POOL_CALLS(X) SIM_EVENT_CALLS(X) SIM_MODULE_CALLS(X) SIM_KERNEL_CALLS(X) \
    SIM_MEM_CALLS(X) SIM_PHYSICAL_MEM_CALLS(X) SIM_VIRTUAL_MEM_CALLS(X)

/* Found through zeDriverGetExtensionFunctionAddress. */
#define SIM_EXTENSION_CALLS(X) \
    X(zexDriver, ImportExternalPointer) X(zexDriver, ReleaseImportedPointer) \
    X(zexDriver, GetHostPointerBaseAddress) X(zexMem, GetIpcHandles) X(zexMem, OpenIpcHandles) \
    X(zex, CounterBasedEventCreate2) X(zeDriver, GetDefaultContext)

/* Newer than the oldest headers that the driver builds with. */
#define SIM_NEWER_CALLS(X) X(ze, InitDrivers) X(zeDevice, GetRootDevice) \
    X(zeCommandList, HostSynchronize)

#define SIM_CALLS(X) SIM_TABLE_CALLS(X) SIM_EXTENSION_CALLS(X) SIM_NEWER_CALLS(X)
/* clang-format on */

#endif
