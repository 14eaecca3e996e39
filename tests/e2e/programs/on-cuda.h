/* For the scenarios that only CUDA can play. Device 0's primary context is current. */
#ifndef ON_CUDA_H
#define ON_CUDA_H

#include "../../sim/cuda/control.h"
#include "scenario.h"

#include <cuda.h>

#define CU(name, ...) CALL(cuda_find, name, __VA_ARGS__)
#define SIM_CUDA(name) ((__typeof__(&sim_cuda_##name))symbol(libcuda, "sim_cuda_" #name))

extern void *libcuda;
extern CUcontext cuda_context;

void *cuda_find(const char *name);
CUcontext cuda_use_device(int device);
CUstream cuda_new_stream(void);
uint64_t cuda_create(size_t size, int device, CUmemAllocationHandleType export_as);
int cuda_launch_on(CUstream stream, const void *address, bool write);

#endif
