/* For the scenarios that only Level Zero can play. The context has a queue on device 0 alone. */
#ifndef ON_ZE_H
#define ON_ZE_H

#include "../../sim/ze/control.h"
#include "scenario.h"

#include <level_zero/ze_api.h>

#define ZE(name, ...) CALL(ze_find, name, __VA_ARGS__)
#define ZEX(name, ...) (list_call(#name), ((__typeof__(&name))ze_extension(#name))(__VA_ARGS__))

/* The extensions are in no public header. */
ze_result_t zexDriverImportExternalPointer(ze_driver_handle_t, void *, size_t);
ze_result_t zexDriverReleaseImportedPointer(ze_driver_handle_t, void *);
ze_result_t zexMemOpenIpcHandles(ze_context_handle_t, ze_device_handle_t, uint32_t,
                                 ze_ipc_mem_handle_t *, ze_ipc_memory_flags_t, void **);

extern ze_driver_handle_t ze_driver;
extern ze_device_handle_t ze_devices[2];
extern ze_context_handle_t ze_context;

void *ze_find(const char *name);
void *ze_extension(const char *name);
ze_context_handle_t ze_new_context(void);
ze_command_queue_handle_t ze_new_queue(ze_context_handle_t context, ze_device_handle_t device);
ze_command_list_handle_t ze_new_list(ze_context_handle_t context, ze_device_handle_t device);
ze_command_list_handle_t ze_new_immediate_list(ze_device_handle_t device);
char *ze_allocate_host(ze_context_handle_t context, size_t size);
char *ze_allocate_device(ze_device_handle_t device, size_t size);
char *ze_allocate_shared(ze_device_handle_t device, size_t size);
int ze_free_blocking(void *base);
int ze_append_kernel(ze_command_list_handle_t list, const char *name, const void *address);
int ze_launch_kernel(const char *name, const void *address);

#endif
