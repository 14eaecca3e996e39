/* A libcuda.so.1 that does nothing, so that all the time and memory are the layer's.
 * An allocation gets whatever address the caller left in *pointer.
 */
#include "null-driver.h"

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
    null_driver_calls++;
    if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        *(int *)data = 0;
    else if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE && ptr - NULL_SEGMENT < NULL_SEGMENT)
        *(int *)data = CU_MEMORYTYPE_DEVICE;
    else if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE && ptr == pinned)
        *(int *)data = CU_MEMORYTYPE_HOST;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return ptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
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

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream)
{
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    return CUDA_SUCCESS;
}
