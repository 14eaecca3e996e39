/* A growing buffer maps its second piece on top of its first. CUDA says only that some value was
 * invalid, as it does for a bad size, handle or alignment. */
#include "cuda-kernels.h"

static const CUmemAllocationProp on_device = {
    .type = CU_MEM_ALLOCATION_TYPE_PINNED,
    .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 0},
};

struct buffer {
    CUdeviceptr base;
    size_t mapped;
};

static CUresult grow(const struct buffer *buffer, size_t size)
{
    CUmemGenericAllocationHandle memory;

    CHECK(cuMemCreate(&memory, size, &on_device, 0));
    CUresult result = cuMemMap(buffer->base + buffer->mapped, size, 0, memory, 0);
    CHECK(cuMemRelease(memory));
    return result; /* the bug: buffer->mapped never advances */
}

int main(void)
{
    struct buffer buffer = {0};
    size_t piece;

    use_device(0);
    CHECK(cuMemGetAllocationGranularity(&piece, &on_device, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    CHECK(cuMemAddressReserve(&buffer.base, 8 * piece, 0, 0, 0));

    CHECK(grow(&buffer, piece));
    CUresult result = grow(&buffer, piece);
    printf("the second cuMemMap: %s (%d)\n", error_name(result), result);
    return result != CUDA_SUCCESS;
}
