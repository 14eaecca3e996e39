/* What the files of the Level Zero side share. Each function that takes a call is a hook's action
 * in hooks.def: it runs on the program's thread, with no lock held, and any number may run at once.
 */
#ifndef FL_INTERCEPT_ZE_ACTIONS_H
#define FL_INTERCEPT_ZE_ACTIONS_H

#include "intercept/hook.h"
#include "track/allocate.h"
#include "track/ranges.h"

#include <level_zero/ze_api.h>

/* Newer than some headers. NOLINTNEXTLINE(readability-redundant-declaration) */
ze_result_t zeCommandListHostSynchronize(ze_command_list_handle_t list, uint64_t timeout);

/* X(field, symbol): the loader's functions that the layer calls itself. */
#define FL_ZE_IMPORTS(X)                          \
    X(driver_properties, zeDriverGetProperties)   \
    X(device_properties, zeDeviceGetProperties)   \
    X(make_resident, zeContextMakeMemoryResident) \
    X(properties, zeMemGetAllocProperties)        \
    X(address_range, zeMemGetAddressRange)        \
    X(free, zeMemFree)                            \
    X(unreserve, zeVirtualMemFree)                \
    X(page_size, zeVirtualMemQueryPageSize)       \
    /* The rest are guard mode's. */              \
    X(reserve, zeVirtualMemReserve)               \
    X(create, zePhysicalMemCreate)                \
    X(destroy, zePhysicalMemDestroy)              \
    X(map, zeVirtualMemMap)                       \
    X(unmap, zeVirtualMemUnmap)                   \
    X(create_list, zeCommandListCreateImmediate)  \
    X(destroy_list, zeCommandListDestroy)         \
    X(fill, zeCommandListAppendMemoryFill)        \
    X(copy, zeCommandListAppendMemoryCopy)        \
    X(wait_queue, zeCommandQueueSynchronize)      \
    X(wait_list, zeCommandListHostSynchronize)

#define FL_ZE_FIELD(field, symbol) __typeof__(symbol) *field;

extern struct fl_ze_imports {
    FL_ZE_IMPORTS(FL_ZE_FIELD)
} fl_ze;

/* Calls one of them. A loader that lacks it only disables what needs it. */
#define FL_ZE(field, ...) \
    (fl_ze.field ? fl_ze.field(__VA_ARGS__) : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)

/* device.c. Root devices are numbered as the program lists them; a tile has its root's number. */
ze_result_t fl_ze_list_devices(struct fl_call *call, ze_driver_handle_t driver, uint32_t *count,
                               ze_device_handle_t *listed);
ze_result_t fl_ze_list_tiles(struct fl_call *call, ze_device_handle_t device, uint32_t *count,
                             ze_device_handle_t *tiles);
int fl_ze_ordinal(ze_device_handle_t device);
ze_device_handle_t fl_ze_device(int ordinal); /* NULL if there is none */
void fl_ze_devices_forget(void);

/* context.c */
void fl_ze_context_created(ze_context_handle_t context);
ze_result_t fl_ze_context_destroy(struct fl_call *call, ze_context_handle_t context);
ze_result_t fl_ze_set_residency(struct fl_call *call, ze_context_handle_t context,
                                ze_device_handle_t device, void *pointer, size_t size,
                                bool resident);
void fl_ze_device_in_use(struct fl_call *call, ze_context_handle_t context,
                         ze_device_handle_t device);
void fl_ze_force_residency(struct fl_call *call, const struct fl_range *fresh,
                           ze_device_handle_t owner);
ze_context_handle_t fl_ze_any_context(void);
void fl_ze_contexts_forget(void);

/* memory.c */
ze_result_t fl_ze_alloc_host(struct fl_call *call, ze_context_handle_t context,
                             const ze_host_mem_alloc_desc_t *host, size_t size, size_t alignment,
                             void **pointer);
ze_result_t fl_ze_alloc_device(struct fl_call *call, ze_context_handle_t context,
                               const ze_device_mem_alloc_desc_t *desc, size_t size,
                               size_t alignment, ze_device_handle_t device, void **pointer);
ze_result_t fl_ze_alloc_shared(struct fl_call *call, ze_context_handle_t context,
                               const ze_device_mem_alloc_desc_t *desc,
                               const ze_host_mem_alloc_desc_t *host, size_t size, size_t alignment,
                               ze_device_handle_t device, void **pointer);
ze_result_t fl_ze_free(struct fl_call *call, ze_context_handle_t context, void *pointer);
ze_result_t fl_ze_free_ext(struct fl_call *call, ze_context_handle_t context,
                           const ze_memory_free_ext_desc_t *desc, void *pointer);
ze_result_t fl_ze_release(struct fl_call *call, void *owner, const void *pointer, uint32_t kinds);
ze_result_t fl_ze_ipc_export(struct fl_call *call, ze_context_handle_t context, const void *pointer,
                             ze_ipc_mem_handle_t *handle);
void fl_ze_ipc_opened(struct fl_call *call, ze_context_handle_t context, ze_device_handle_t device,
                      const ze_ipc_mem_handle_t *handle, const void *pointer);
void fl_ze_imported(struct fl_call *call, const void *pointer, size_t size);

/* A range of some kind in a context, which also becomes the call's. */
struct fl_range fl_ze_range(struct fl_call *call, unsigned kind, ze_context_handle_t context,
                            ze_device_handle_t device, uint64_t size);

/* virtual.c */
ze_result_t fl_ze_reserve(struct fl_call *call, ze_context_handle_t context, const void *hint,
                          size_t size, void **pointer);
ze_result_t fl_ze_unreserve(struct fl_call *call, ze_context_handle_t context, const void *pointer,
                            size_t size);
ze_result_t fl_ze_physical_create(struct fl_call *call, ze_context_handle_t context,
                                  ze_device_handle_t device, ze_physical_mem_desc_t *desc,
                                  ze_physical_mem_handle_t *physical);
ze_result_t fl_ze_physical_destroy(struct fl_call *call, ze_context_handle_t context,
                                   ze_physical_mem_handle_t physical);
ze_result_t fl_ze_map(struct fl_call *call, ze_context_handle_t context, const void *pointer,
                      size_t size, ze_physical_mem_handle_t physical, size_t offset,
                      ze_memory_access_attribute_t access);
ze_result_t fl_ze_unmap(struct fl_call *call, ze_context_handle_t context, const void *pointer,
                        size_t size);
ze_result_t fl_ze_set_access(struct fl_call *call, ze_context_handle_t context, const void *pointer,
                             size_t size, ze_memory_access_attribute_t access);

/* work.c. A queue is a command queue or a list; a list that has no `desc` only collects work. */
void fl_ze_queue_created(struct fl_call *call, ze_context_handle_t context,
                         ze_device_handle_t device, const ze_command_queue_desc_t *desc,
                         void *queue, bool is_list);
void fl_ze_list_emptied(const void *list);
void fl_ze_kernel_named(ze_kernel_handle_t kernel, const char *name);
ze_result_t fl_ze_destroy(struct fl_call *call, void *object);
void fl_ze_submitting(struct fl_call *call, enum fl_work_type type, const void *list,
                      ze_kernel_handle_t kernel);
void fl_ze_submitting_lists(struct fl_call *call, const void *queue,
                            const ze_command_list_handle_t *lists, uint32_t count);
ze_result_t fl_ze_submitted(struct fl_call *call, const void *queue, ze_result_t result);
ze_result_t fl_ze_waited(struct fl_call *call, enum fl_work_type type, const void *queue,
                         ze_result_t result);

/* guard.c. The first returns false if the block is left to the driver. */
bool fl_ze_guard(struct fl_call *call, struct fl_range range,
                 const ze_device_mem_alloc_desc_t *desc, size_t alignment,
                 ze_device_handle_t device, void **pointer);
void fl_ze_correct_range(const void *pointer, void **base, size_t *size);
void fl_ze_guard_queue_created(ze_context_handle_t context, void *queue, bool is_list);
void fl_ze_guard_queues_gone(const void *key);
void fl_ze_guard_context_ends(struct fl_op *op, ze_context_handle_t context);

/* fault.c */
void fl_ze_watch_drivers(void);
void fl_ze_report(struct fl_op *op, ze_result_t result);
void fl_ze_failed(struct fl_op *op, int result);

#endif
