// Two kernels, of which one runs in an NVTX range.
#include <nvtx3/nvToolsExt.h>

__global__ void outside(int *value)
{
    *value = 1;
}

__global__ void inside(int *value)
{
    *value = 2;
}

int main()
{
    int *value;

    cudaMalloc(&value, sizeof *value);
    outside<<<1, 1>>>(value);
    nvtxRangePushA("wanted");
    inside<<<1, 1>>>(value);
    nvtxRangePop();
    return cudaDeviceSynchronize();
}
