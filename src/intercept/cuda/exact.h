/* Exact mode. With NVIDIA's documented core dump on exception turned on, the GPU stops at a page
 * fault and keeps the instruction's address, and the dump tells the launch and its thread block.
 * All are thread-safe.
 */
#ifndef FL_INTERCEPT_CUDA_EXACT_H
#define FL_INTERCEPT_CUDA_EXACT_H

#include "intercept/cuda/context_state.h"

/* After cuInit, since a context copies the process's settings when it is made. */
void fl_cuda_exact_start(void);

/* What a context that has just been made has copied. */
enum fl_dump fl_cuda_exact_new_context(void);

#define FL_MAX_DUMP_NAME 1024

/* Where the driver writes the dumps that the program or its user has set up. False without any. */
bool fl_cuda_exact_dump_name(char name[static FL_MAX_DUMP_NAME]);

enum fl_dump_scope {
    FL_SCOPE_OF_PROCESS,
    FL_SCOPE_OF_CONTEXT /* the current one */
};

/* The program's own calls to read and change the settings for core dumps. */
CUresult fl_cuda_dump_setting_get(struct fl_call *call, int setting, void *value, size_t *size);
CUresult fl_cuda_dump_setting_set(struct fl_call *call, enum fl_dump_scope scope, int setting,
                                  void *value, size_t *size);

/* Before the program gives a context flags, which may ask for dumps. NULL is one yet to be made. */
void fl_cuda_exact_context_flags(CUcontext handle, unsigned flags);

#endif
