/* The fault lines of Intel's kernel drivers, where the kernel's log is readable. Thread-safe. */
#ifndef FL_INTERCEPT_ZE_KERNEL_LOG_H
#define FL_INTERCEPT_ZE_KERNEL_LOG_H

#include "record/format.h"

/* Finds the latest fault since the layer started that names no other process. */
bool fl_kernel_log_fault(struct fl_fault *fault);

#endif
