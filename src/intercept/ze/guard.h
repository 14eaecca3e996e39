/* Guard mode on Level Zero: its use of virtual memory, and its waits. */
#ifndef FL_INTERCEPT_ZE_GUARD_H
#define FL_INTERCEPT_ZE_GUARD_H

#include "intercept/ze/driver.h"

/* Returns false if the allocation is left to the driver. */
bool fl_ze_guard(struct fl_call *call, struct fl_memory range,
                 const ze_device_mem_alloc_desc_t *desc, size_t alignment,
                 ze_device_handle_t device, void **pointer);
void fl_ze_red_zone_begin(const struct fl_memory *range, ze_device_handle_t device);
void fl_ze_correct_range(const void *pointer, void **base, size_t *size);

/* The queues that can have unfinished work are known in any mode, for faultline_check. */
void fl_ze_each_queue(void (*visit)(void *handle, bool is_list, const void *data),
                      const void *data);
void fl_ze_guard_queue_created(ze_context_handle_t context, void *queue, bool is_list);
void fl_ze_guard_queues_gone(const void *key);
void fl_ze_guard_context_ends(struct fl_op *op, ze_context_handle_t context);

#endif
