/* The simulated driver's controls, and the parts of it that driver-behaviour cannot reach. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "../../gpu/memory.h"
#include "control.h"

static size_t live_ranges(void)
{
    return sim_cuda_ranges(NULL, 0);
}

static void planned_failures_end_and_are_counted(void **state)
{
    unsigned long before = sim_cuda_calls("cuMemAlloc");
    CUdeviceptr block;

    sim_cuda_fail("cuMemAlloc", CUDA_ERROR_OUT_OF_MEMORY, 1);
    assert_int_equal(cuMemAllocAsync(&block, KIB, NULL), CUDA_SUCCESS);
    assert_int_equal(cuMemAlloc(&block, KIB), CUDA_ERROR_OUT_OF_MEMORY);
    assert_int_equal(cuMemAlloc(&block, KIB), CUDA_SUCCESS);
    assert_int_equal(sim_cuda_calls("cuMemAlloc") - before, 2);
}

static void a_placed_block_is_listed_until_it_is_dropped(void **state)
{
    struct sim_cuda_range lowest;
    CUdeviceptr block;

    sim_cuda_place(0x200000);
    CHECK(cuMemAlloc(&block, 100));
    sim_cuda_ranges(&lowest, 1);
    assert_int_equal(block, 0x200000);
    assert_int_equal(lowest.base, block);
    assert_int_equal(lowest.size, 100);
    assert_int_equal(sim_cuda_drop(block), 0);
    assert_int_equal(cuMemFree(block), CUDA_ERROR_INVALID_VALUE);
}

static void an_imported_handle_shares_its_bytes(void **state)
{
    const CUmemAllocationHandleType by_file = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .requestedHandleTypes = by_file,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle own, imported;
    CUdeviceptr base = reserve(2 * GRANULE);
    uint32_t word;
    int fd;

    CHECK(cuMemCreate(&own, GRANULE, &properties, 0));
    CHECK(cuMemExportToShareableHandle(&fd, own, by_file, 0));
    CHECK(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)fd, by_file));
    CHECK(cuMemMap(base, GRANULE, 0, own, 0));
    CHECK(cuMemMap(base + GRANULE, GRANULE, 0, imported, 0));
    CHECK(set_access(base, 2 * GRANULE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    CHECK(cuMemsetD32(base, 0x12345678, 4));
    CHECK(cuMemcpyDtoH(&word, base + GRANULE + 12, sizeof word));
    assert_int_equal(word, 0x12345678);
}

static int open_twice(CUipcMemHandle handle)
{
    CUdeviceptr first, second;
    size_t size;

    CHECK(cuIpcOpenMemHandle(&first, handle, 1));
    CHECK(cuIpcOpenMemHandle(&second, handle, 1));
    CHECK(cuIpcCloseMemHandle(first));
    CHECK(cuMemGetAddressRange(NULL, &size, first));
    CHECK(cuIpcCloseMemHandle(first));
    return first != second || size != 1000 || cuIpcCloseMemHandle(first) == CUDA_SUCCESS;
}

static void only_another_process_opens_an_ipc_handle(void **state)
{
    CUipcMemHandle handle;
    CUdeviceptr block;
    int status;

    CHECK(cuMemAlloc(&block, 1000));
    CHECK(cuIpcGetMemHandle(&handle, block));
    assert_int_equal(cuIpcOpenMemHandle(&block, handle, 1), CUDA_ERROR_INVALID_CONTEXT);
    if (fork() == 0)
        _exit(open_twice(handle));
    assert_true(wait(&status) > 0);
    assert_int_equal(status, 0);
}

static void a_peer_faults_without_access_and_its_blocks_die_with_it(void **state)
{
    CUcontext owner = use_device(0), peer;
    CUfunction write_byte = load_kernel("write_byte");
    CUdeviceptr block, peers_own;

    CHECK(cuMemAlloc(&block, KIB));
    size_t before = live_ranges();
#if CUDA_VERSION >= 13000
    CHECK(cuCtxCreate(&peer, NULL, 0, 1));
#else
    CHECK(cuCtxCreate(&peer, 0, 1));
#endif
    CHECK(cuMemAlloc(&peers_own, KIB));
    CHECK(cuCtxEnablePeerAccess(owner, 0));
    CHECK(launch(write_byte, NULL, block, 1));
    assert_int_equal(cuCtxSynchronize(), CUDA_SUCCESS);
    CHECK(cuCtxDisablePeerAccess(owner));
    CHECK(launch(write_byte, NULL, block, 1));
    assert_int_equal(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    CHECK(cuCtxDestroy(peer));
    assert_int_equal(live_ranges(), before);
}

/* Marks both ends of each block, and returns how many marks it later found changed. */
static void *churn(void *seed_value)
{
    struct {
        CUdeviceptr base;
        size_t size;
        unsigned char mark;
    } blocks[64] = {0}, *block;
    unsigned seed = (uintptr_t)seed_value;
    uintptr_t changed = 0;

    use_device(0);
    for (int round = 0; round < 10000; round++) {
        unsigned char first, last;

        block = &blocks[rand_r(&seed) % COUNT(blocks)];
        if (block->base) {
            CHECK(cuMemcpyDtoH(&first, block->base, 1));
            CHECK(cuMemcpyDtoH(&last, block->base + block->size - 1, 1));
            changed += first != block->mark || last != block->mark;
            CHECK(cuMemFree(block->base));
        }
        block->size = 1 + rand_r(&seed) % (1U << rand_r(&seed) % 23);
        block->mark = rand_r(&seed);
        CHECK(cuMemAlloc(&block->base, block->size));
        CHECK(cuMemsetD8(block->base, block->mark, 1));
        CHECK(cuMemsetD8(block->base + block->size - 1, block->mark, 1));
    }
    for (block = blocks; block < blocks + COUNT(blocks); block++)
        CHECK(cuMemFree(block->base));
    return (void *)changed;
}

static void threads_never_share_a_block(void **state)
{
    size_t before = live_ranges();
    pthread_t threads[4];
    void *changed;

    for (uintptr_t i = 0; i < COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, (void *)i), 0);
    for (size_t i = 0; i < COUNT(threads); i++) {
        assert_int_equal(pthread_join(threads[i], &changed), 0);
        assert_null(changed);
    }
    assert_int_equal(live_ranges(), before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(planned_failures_end_and_are_counted),
        cmocka_unit_test(a_placed_block_is_listed_until_it_is_dropped),
        cmocka_unit_test(an_imported_handle_shares_its_bytes),
        cmocka_unit_test(only_another_process_opens_an_ipc_handle),
        cmocka_unit_test(a_peer_faults_without_access_and_its_blocks_die_with_it),
        cmocka_unit_test(threads_never_share_a_block),
    };

    use_device(0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
