/* A libcuda.so.1 that does nothing, so that all the time and memory are the layer's.
 * An allocation gets whatever address the caller left in *pointer.
 */
#include "null-driver.h"

#include <stdbool.h>
#include <string.h>

unsigned long null_driver_calls;
static CUdeviceptr pinned;

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    static char context;

    null_driver_calls++;
    *pctx = (CUcontext)&context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    null_driver_calls++;
    *device = 0;
    return CUDA_SUCCESS;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): cuda.h declares it so */
CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    return *dptr && bytesize ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    return dptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
    return hStream ? CUDA_ERROR_INVALID_HANDLE : cuMemAlloc(dptr, bytesize);
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream)
{
    return hStream ? CUDA_ERROR_INVALID_HANDLE : cuMemFree(dptr);
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice dev)
{
    static char pools[2];

    null_driver_calls++;
    *pool = (CUmemoryPool)&pools[dev != 0];
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    bool is_pinned = attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE && ptr == pinned;

    null_driver_calls++;
    *(int *)data = is_pinned ? CU_MEMORYTYPE_HOST : 0;
    return ptr && (is_pinned || attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuCtxSynchronize(void)
{
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction hfunc)
{
    *name = "kernel";
    return hfunc ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset,
                            size_t *paramSize)
{
    *paramOffset = 8 * paramIndex;
    *paramSize = paramIndex ? ((const struct null_kernel *)func)->struct_size : 8;
    return paramIndex < 2 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned Flags)
{
    pinned = (CUdeviceptr)p;
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
{
    null_driver_calls++;
    memset(dstHost, 0, ByteCount);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    return CUDA_SUCCESS;
}
