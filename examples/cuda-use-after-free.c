/* A kernel reads a cache that was freed. CUDA says only that an access was illegal. */
#include "cuda-kernels.h"

#define CACHE_BYTES (256 << 20)

static CUdeviceptr build_cache(void)
{
    CUdeviceptr cache;

    CHECK(cuMemAlloc(&cache, CACHE_BYTES));
    CHECK(cuMemsetD8(cache, 0, 4096));
    return cache;
}

static void drop_cache(CUdeviceptr cache)
{
    CHECK(cuMemFree(cache));
}

int main(void)
{
    use_device(0);
    CUfunction read_byte = load_kernel("read_byte");

    CUdeviceptr cache = build_cache();
    CUdeviceptr entry = cache + 12345;
    drop_cache(cache);

    CHECK(launch(read_byte, NULL, entry, 0)); /* the bug: entry still points into the cache */
    CUresult result = cuCtxSynchronize();
    printf("cuCtxSynchronize: %s (%d)\n", error_name(result), result);
    return result != CUDA_SUCCESS;
}
