/* A libcuda.so.1 that does nothing, so that all the time and memory are the layer's.
 * An allocation gets whatever address the caller left in *pointer.
 */
#include <cuda.h>

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    static char context;

    *pctx = (CUcontext)&context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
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
