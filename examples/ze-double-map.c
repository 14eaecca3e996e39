/* Maps memory where some is mapped already, and prints the driver's answer. Intel's driver gives
 * the code that it gives for any bad argument. */
#include "ze-common.h"

#define BYTES ((size_t)2 << 20)

static ze_physical_mem_handle_t create_memory(const struct gpu *gpu)
{
    ze_physical_mem_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, .size = BYTES};
    ze_physical_mem_handle_t memory;

    CHECK(zePhysicalMemCreate(gpu->context, gpu->device, &desc, &memory));
    return memory;
}

static const char *name_of(ze_result_t result)
{
    switch (result) {
    case ZE_RESULT_SUCCESS:
        return "ZE_RESULT_SUCCESS";
    case ZE_RESULT_ERROR_INVALID_ARGUMENT:
        return "ZE_RESULT_ERROR_INVALID_ARGUMENT";
    case ZE_RESULT_ERROR_OVERLAPPING_REGIONS:
        return "ZE_RESULT_ERROR_OVERLAPPING_REGIONS";
    default:
        return "another error";
    }
}

int main(void)
{
    const ze_memory_access_attribute_t access = ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE;
    struct gpu gpu = open_gpu();
    ze_physical_mem_handle_t first = create_memory(&gpu), second = create_memory(&gpu);
    void *address;

    CHECK(zeVirtualMemReserve(gpu.context, NULL, BYTES, &address));
    CHECK(zeVirtualMemMap(gpu.context, address, BYTES, first, 0, access));

    ze_result_t result = zeVirtualMemMap(gpu.context, address, BYTES, second, 0, access);
    printf("the second map returned 0x%x, %s\n", result, name_of(result));

    CHECK(zeVirtualMemUnmap(gpu.context, address, BYTES));
    CHECK(zeVirtualMemFree(gpu.context, address, BYTES));
    CHECK(zePhysicalMemDestroy(gpu.context, first));
    CHECK(zePhysicalMemDestroy(gpu.context, second));
    close_gpu(&gpu);
    return 0;
}
