#include "faults.h"

#include "memory.h"

#define INSIDE 12345
#define HEAD_START_NS 700000000

static CUdeviceptr touch(CUfunction kernel, CUdeviceptr address)
{
    CHECK(launch(kernel, NULL, address, 0));
    return address;
}

static CUdeviceptr read_freed(void)
{
    CUfunction kernel = load_kernel("read_byte");
    CUdeviceptr block;

    CHECK(cuMemAlloc(&block, 64 * MIB));
    CHECK(cuMemFree(block));
    return touch(kernel, block + INSIDE);
}

static CUdeviceptr write_unmapped(void)
{
    CUdeviceptr base = map(reserve(GRANULE), GRANULE);

    CHECK(cuMemUnmap(base, GRANULE));
    return touch(load_kernel("write_byte"), base + INSIDE);
}

static CUdeviceptr unmap_under_kernel(void)
{
    CUdeviceptr base = map(reserve(GRANULE), GRANULE);

    CHECK(launch(load_kernel("spin_then_write"), NULL, base + INSIDE, HEAD_START_NS));
    CHECK(cuMemUnmap(base, GRANULE));
    return base + INSIDE;
}

static CUdeviceptr read_reserved(void)
{
    return touch(load_kernel("read_byte"), reserve(4 * GRANULE) + GRANULE + INSIDE);
}

static CUdeviceptr read_without_access(void)
{
    CUdeviceptr base = reserve(GRANULE);

    CHECK(cuMemMap(base, GRANULE, 0, create(GRANULE), 0));
    return touch(load_kernel("read_byte"), base + INSIDE);
}

static CUdeviceptr read_beyond_a_hole(void)
{
    CUdeviceptr base = reserve(3 * GRANULE), beyond = base + 2 * GRANULE;

    CHECK(cuMemMap(base, GRANULE, 0, create(GRANULE), 0));
    CHECK(cuMemMap(beyond, GRANULE, 0, create(GRANULE), 0));
    CHECK(set_access(base, 3 * GRANULE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    return touch(load_kernel("read_byte"), beyond + INSIDE);
}

static CUdeviceptr write_read_only(void)
{
    CUdeviceptr base = map(reserve(GRANULE), GRANULE);

    CHECK(set_access(base, GRANULE, CU_MEM_ACCESS_FLAGS_PROT_READ));
    return touch(load_kernel("write_byte"), base + INSIDE);
}

static CUdeviceptr write_past_the_end(void)
{
    /* The driver takes addresses 32 MiB at a time, so this size leaves a hole after the block. */
    const size_t size = 34 * MIB;
    CUfunction kernel = load_kernel("write_byte");
    CUdeviceptr block;

    CHECK(cuMemAlloc(&block, size));
    return touch(kernel, block + size + INSIDE);
}

static CUdeviceptr read_malloc(void)
{
    static char *block;

    block = malloc(64 * KIB);
    return touch(load_kernel("read_byte"), (CUdeviceptr)block + INSIDE);
}

static CUdeviceptr write_null(void)
{
    return touch(load_kernel("write_byte"), 16);
}

static CUdeviceptr unmap_under_copy(void)
{
    CUdeviceptr base = map(reserve(GRANULE), GRANULE);
    CUstream stream = new_stream();
    void *target;

    CHECK(cuMemAllocHost(&target, MIB));
    CHECK(launch(load_kernel("spin"), stream, 0, HEAD_START_NS));
    CHECK(cuMemcpyDtoHAsync(target, base, MIB, stream));
    CHECK(cuMemUnmap(base, GRANULE));
    return base;
}

static CUdeviceptr overrun_shared(void)
{
    CHECK(launch(load_kernel("overrun_shared"), NULL, 0, MIB));
    return MIB;
}

static CUdeviceptr write_misaligned(void)
{
    CUdeviceptr block;

    CHECK(cuMemAlloc(&block, KIB));
    return touch(load_kernel("write_misaligned"), block) + 1;
}

const struct planted_fault planted_faults[] = {
    {"freed", read_freed, CUDA_ERROR_ILLEGAL_ADDRESS, KERNEL_READ},
    {"unmapped", write_unmapped, CUDA_ERROR_ILLEGAL_ADDRESS, KERNEL_WRITE},
    {"unmapped-under-kernel", unmap_under_kernel, CUDA_ERROR_ILLEGAL_ADDRESS, KERNEL_WRITE},
    {"reserved", read_reserved, CUDA_ERROR_ILLEGAL_ADDRESS, KERNEL_READ},
    {"no-access", read_without_access, CUDA_ERROR_ILLEGAL_ADDRESS, KERNEL_READ},
    {"beyond-a-hole", read_beyond_a_hole, CUDA_ERROR_ILLEGAL_ADDRESS, KERNEL_READ},
    {"read-only", write_read_only, CUDA_ERROR_ILLEGAL_ADDRESS, KERNEL_WRITE},
    {"past-the-end", write_past_the_end, CUDA_ERROR_ILLEGAL_ADDRESS, KERNEL_WRITE},
    {"malloc", read_malloc, CUDA_ERROR_ILLEGAL_ADDRESS, KERNEL_READ},
    {"null", write_null, CUDA_ERROR_ILLEGAL_ADDRESS, KERNEL_WRITE},
    {"unmapped-under-copy", unmap_under_copy, CUDA_ERROR_LAUNCH_FAILED, COPY_ENGINE},
    {"shared-overrun", overrun_shared, CUDA_ERROR_ILLEGAL_ADDRESS, NOT_A_PAGE_FAULT},
    {"misaligned", write_misaligned, CUDA_ERROR_MISALIGNED_ADDRESS, NOT_A_PAGE_FAULT},
    {0},
};
