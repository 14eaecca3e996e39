/* The simulated driver, through the real loader and without the layer: tests of the layer mean
 * something only while these quirks are there. */
#include "../../../examples/ze-common.h"
#include "control.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#ifndef SIM_ZE_PATH
#define SIM_ZE_PATH "tests/sim/ze/.libs/libze_sim.so"
#endif

#define PAGE ((size_t)64 << 10)
#define READ_WRITE ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE
#define READ_ONLY ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY
#define TEST(name) static void name(__attribute__((unused)) void **state)

static struct gpu gpu;

static char *device_block(size_t size)
{
    void *ptr;

    CHECK(
        zeMemAllocDevice(gpu.context, &(ze_device_mem_alloc_desc_t){0}, size, 0, gpu.device, &ptr));
    return ptr;
}

static char *host_block(ze_context_handle_t context)
{
    void *ptr;

    CHECK(zeMemAllocHost(context, &(ze_host_mem_alloc_desc_t){0}, PAGE, 0, &ptr));
    return ptr;
}

static char *reserve(size_t size)
{
    void *ptr;

    CHECK(zeVirtualMemReserve(gpu.context, NULL, size, &ptr));
    return ptr;
}

static ze_physical_mem_handle_t map(char *ptr, size_t size, ze_memory_access_attribute_t access)
{
    ze_physical_mem_handle_t physical;

    CHECK(zePhysicalMemCreate(gpu.context, gpu.device, &(ze_physical_mem_desc_t){.size = size},
                              &physical));
    CHECK(zeVirtualMemMap(gpu.context, ptr, size, physical, 0, access));
    return physical;
}

static bool is_live(const void *ptr)
{
    ze_memory_allocation_properties_t properties = {0};

    CHECK(zeMemGetAllocProperties(gpu.context, ptr, &properties, NULL));
    return properties.type != ZE_MEMORY_TYPE_UNKNOWN;
}

static void submit(void)
{
    CHECK(zeCommandListClose(gpu.list));
    CHECK(zeCommandQueueExecuteCommandLists(gpu.queue, 1, &gpu.list, NULL));
    CHECK(zeCommandListReset(gpu.list));
}

static void launch(const char *name, const void *ptr)
{
    ze_kernel_handle_t kernel = find_kernel(&gpu, name);

    CHECK(zeKernelSetArgumentValue(kernel, 0, sizeof ptr, &ptr));
    CHECK(zeCommandListAppendLaunchKernel(gpu.list, kernel, &(ze_group_count_t){1, 1, 1}, NULL, 0,
                                          NULL));
    CHECK(zeKernelDestroy(kernel));
    submit();
}

/* A fault is for good, so a child process runs the kernel. */
static bool faults(const char *kernel, const void *ptr, void (*meanwhile)(void *))
{
    int status;
    pid_t child = fork();

    if (child == 0) {
        launch(kernel, ptr);
        if (meanwhile)
            meanwhile((void *)ptr);
        _exit(zeCommandQueueSynchronize(gpu.queue, UINT64_MAX) == ZE_RESULT_ERROR_DEVICE_LOST);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void free_blocking(void *ptr)
{
    ze_memory_free_ext_desc_t desc = {.freePolicy =
                                          ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE};

    CHECK(zeMemFreeExt(gpu.context, &desc, ptr));
}

static void evict(void *ptr)
{
    CHECK(zeContextEvictMemory(gpu.context, gpu.device, ptr, PAGE));
}

TEST(small_blocks_are_packed_and_reused_without_a_fault)
{
    char *first = device_block(100), *second = device_block(100);

    assert_int_equal((uintptr_t)first >> 56, 0xff);
    assert_ptr_equal(second, first + 128);
    CHECK(zeMemFree(gpu.context, second));
    assert_false(faults("write_words", second, NULL));
    assert_ptr_equal(device_block(100), second);
}

TEST(an_interior_pointer_frees_the_block_unless_it_is_pooled)
{
    char *large = device_block(PAGE), *pooled = device_block(256);

    CHECK(zeMemFree(gpu.context, large + 8));
    CHECK(zeMemFree(gpu.context, pooled + 8));
    assert_false(is_live(large));
    assert_true(is_live(pooled));
}

TEST(a_block_outlives_its_context)
{
    ze_context_handle_t context;

    CHECK(zeContextCreate(gpu.driver, &(ze_context_desc_t){0}, &context));
    char *block = host_block(context);
    CHECK(zeContextDestroy(context));
    assert_int_equal(zeMemFree(gpu.context, block), ZE_RESULT_SUCCESS);
}

TEST(host_memory_and_hidden_pointers_need_residency)
{
    char *host = host_block(gpu.context), *device = device_block(PAGE);

    assert_true(faults("read_words", host, NULL));
    assert_false(faults("read_words", device, NULL));
    assert_true(faults("read_indirect", device, NULL));
    CHECK(zeContextMakeMemoryResident(gpu.context, gpu.device, host, PAGE));
    CHECK(zeContextMakeMemoryResident(gpu.context, gpu.device, device, PAGE));
    assert_false(faults("read_words", host, NULL));
    assert_false(faults("read_indirect", device, NULL));
    assert_true(SIM_ZE(is_resident)(host, 0));
    assert_false(SIM_ZE(is_resident)(host, 1));
}

TEST(a_free_or_an_eviction_overtakes_submitted_work)
{
    assert_true(faults("read_words", device_block(PAGE), free_blocking));
    assert_true(faults("read_words", device_block(PAGE), evict));
}

TEST(a_double_map_is_refused_late_and_only_at_an_equal_start)
{
    char *base = reserve(4 * PAGE);
    ze_physical_mem_handle_t physical = map(base, 2 * PAGE, READ_WRITE);
    ze_memory_access_attribute_t access;
    size_t size;

    assert_int_equal(zeVirtualMemMap(gpu.context, base, PAGE, physical, 0, READ_ONLY),
                     ZE_RESULT_ERROR_INVALID_ARGUMENT);
    CHECK(zeVirtualMemGetAccessAttribute(gpu.context, base, PAGE, &access, &size));
    assert_int_equal(access, READ_ONLY);
    assert_int_equal(zeVirtualMemMap(gpu.context, base + PAGE, PAGE, physical, 0, READ_WRITE),
                     ZE_RESULT_SUCCESS);
}

TEST(unmap_takes_whole_mappings_and_freeing_the_reservation_takes_none)
{
    char *base = reserve(4 * PAGE);

    map(base, PAGE, READ_WRITE);
    map(base + PAGE, PAGE, READ_WRITE);
    map(base + 2 * PAGE, 2 * PAGE, READ_WRITE);
    CHECK(zeVirtualMemUnmap(gpu.context, base, 3 * PAGE));
    assert_false(is_live(base));
    assert_int_equal(is_live(base + PAGE), getenv("SIM_ZE_UNMAP") != NULL);
    CHECK(zeVirtualMemFree(gpu.context, base, 4 * PAGE));
    assert_true(is_live(base + 2 * PAGE));
}

TEST(read_only_and_dangling_mappings_fault)
{
    char *base = reserve(PAGE);
    ze_physical_mem_handle_t physical = map(base, PAGE, READ_ONLY);

    assert_false(faults("read_words", base, NULL));
    assert_true(faults("write_words", base, NULL));
    CHECK(zePhysicalMemDestroy(gpu.context, physical));
    assert_true(is_live(base));
    assert_true(faults("read_words", base, NULL));
}

TEST(fills_and_copies_cross_mappings_and_run_at_the_wait)
{
    char *base = reserve(2 * PAGE), seen[9] = "";

    map(base, PAGE, READ_WRITE);
    map(base + PAGE, PAGE, READ_WRITE);
    CHECK(zeCommandListAppendMemoryFill(gpu.list, base, "ab", 2, 2 * PAGE, NULL, 0, NULL));
    CHECK(zeCommandListAppendMemoryCopy(gpu.list, seen, base + PAGE - 3, 8, NULL, 0, NULL));
    submit();
    assert_string_equal(seen, "");
    CHECK(zeCommandQueueSynchronize(gpu.queue, UINT64_MAX));
    assert_string_equal(seen, "babababa");
}

TEST(an_ipc_open_gives_an_interior_pointer_and_is_counted)
{
    ze_ipc_mem_handle_t handle;
    void *opened, *again, *base;

    device_block(512);
    CHECK(zeMemGetIpcHandle(gpu.context, device_block(512), &handle));
    CHECK(zeMemOpenIpcHandle(gpu.context, gpu.device, handle, 0, &opened));
    CHECK(zeMemOpenIpcHandle(gpu.context, gpu.device, handle, 0, &again));
    CHECK(zeMemGetAddressRange(gpu.context, opened, &base, NULL));
    assert_ptr_equal(opened, (char *)base + 512);
    CHECK(zeMemCloseIpcHandle(gpu.context, again));
    assert_true(is_live(opened));
    CHECK(zeMemCloseIpcHandle(gpu.context, opened));
    assert_false(is_live(opened));
}

TEST(controls_fail_count_place_and_drop)
{
    uint64_t calls = SIM_ZE(calls)("zeMemFree");
    size_t ranges = SIM_ZE(ranges)(NULL, 0);

    SIM_ZE(next_address)(0x7000000000);
    char *block = device_block(PAGE);
    assert_int_equal((uintptr_t)block, 0x7000000000);
    SIM_ZE(fail)("zeMemFree", 1, ZE_RESULT_ERROR_UNKNOWN);
    assert_int_equal(zeMemFree(gpu.context, block), ZE_RESULT_ERROR_UNKNOWN);
    assert_int_equal(SIM_ZE(ranges)(NULL, 0), ranges + 1);
    assert_true(SIM_ZE(drop)(block));
    assert_int_equal(zeMemFree(gpu.context, block), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    assert_int_equal(SIM_ZE(calls)("zeMemFree"), calls + 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_blocks_are_packed_and_reused_without_a_fault),
        cmocka_unit_test(an_interior_pointer_frees_the_block_unless_it_is_pooled),
        cmocka_unit_test(a_block_outlives_its_context),
        cmocka_unit_test(host_memory_and_hidden_pointers_need_residency),
        cmocka_unit_test(a_free_or_an_eviction_overtakes_submitted_work),
        cmocka_unit_test(a_double_map_is_refused_late_and_only_at_an_equal_start),
        cmocka_unit_test(unmap_takes_whole_mappings_and_freeing_the_reservation_takes_none),
        cmocka_unit_test(read_only_and_dangling_mappings_fault),
        cmocka_unit_test(fills_and_copies_cross_mappings_and_run_at_the_wait),
        cmocka_unit_test(an_ipc_open_gives_an_interior_pointer_and_is_counted),
        cmocka_unit_test(controls_fail_count_place_and_drop),
    };

    setenv("ZE_ENABLE_ALT_DRIVERS", SIM_ZE_PATH, 1);
    setenv("SIM_ZE_FAULT", "lost", 1);
    gpu = open_gpu();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
