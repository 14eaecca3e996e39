/* Uses the runtime as nvcc links it by default: statically, so it imports no CUDA symbol.
 * With an argument, it also maps one address twice through the runtime's entry point lookup. */
#include <cstdio>
#include <cstdlib>
#include <cuda.h>
#include <cuda_runtime.h>

#define CHECK(call) check(call, #call)
#define DRIVER(name) reinterpret_cast<decltype(&name)>(entry_point(#name))

static void check(int result, const char *call)
{
    if (result) {
        std::fprintf(stderr, "%s: error %d\n", call, result);
        std::exit(2);
    }
}

static void *entry_point(const char *name)
{
    void *function;

#if CUDART_VERSION >= 12050
    CHECK(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault));
#else
    CHECK(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault));
#endif
    return function;
}

static int map_twice()
{
    const size_t size = 2 << 20;
    CUmemAllocationProp properties = {};
    CUmemGenericAllocationHandle memory;
    CUdeviceptr base;

    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CHECK(cudaFree(nullptr));
    CHECK(DRIVER(cuMemAddressReserve)(&base, size, 0, 0, 0));
    CHECK(DRIVER(cuMemCreate)(&memory, size, &properties, 0));
    CHECK(DRIVER(cuMemMap)(base, size, 0, memory, 0));
    return DRIVER(cuMemMap)(base, size, 0, memory, 0);
}

__global__ void square(int *values)
{
    values[threadIdx.x] = threadIdx.x * threadIdx.x;
}

static int last_square()
{
    const int count = 256;
    int *plain, *pooled, *pinned;

    CHECK(cudaMalloc(&plain, count * sizeof(int)));
    CHECK(cudaMallocAsync(&pooled, count * sizeof(int), 0));
    CHECK(cudaMallocHost(&pinned, count * sizeof(int)));
    square<<<1, count>>>(plain);
    CHECK(cudaMemcpy(pooled, plain, count * sizeof(int), cudaMemcpyDefault));
    CHECK(cudaMemcpy(pinned, pooled, count * sizeof(int), cudaMemcpyDefault));

    int last = pinned[count - 1];
    CHECK(cudaFreeHost(pinned));
    CHECK(cudaFreeAsync(pooled, 0));
    CHECK(cudaFree(plain));
    return last;
}

int main(int argc, char **)
{
    std::printf("result %d\n", argc > 1 ? map_twice() : last_square());
}
