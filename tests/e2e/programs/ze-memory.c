/* Each kind of Level Zero memory, from its first call to its last. */
#include "on-ze.h"

#include <sys/mman.h>

#define EXPECT_ZE(address, bytes, KIND, RESIDENCY, ...)                                       \
    EXPECT_RANGE(.base = (address), .size = (bytes), .platform = ze.platform,                 \
                 .kind = FAULTLINE_KIND_##KIND, .residency = FAULTLINE_RESIDENCY_##RESIDENCY, \
                 .references = 1, __VA_ARGS__)
#define USABLE .context = ze_context, .access = FAULTLINE_ACCESS_READ_WRITE
#define NOWHERE .device = FAULTLINE_NO_DEVICE

static void usm_kinds(void)
{
    char *host = ze_allocate_host(ze_context, 1000);
    char *device = ze_allocate_device(ze_devices[1], MIB);
    char *shared = ze_allocate_shared(ze_devices[1], 3 * MIB);
    char *homeless = ze_allocate_shared(NULL, MIB);

    EXPECT_ZE(host, 1000, HOST, RESIDENT, NOWHERE, USABLE, .resident_devices = 1);
    EXPECT_ZE(device, MIB, DEVICE, NEVER, .device = 1, USABLE);
    EXPECT_ZE(shared, 3 * MIB, SHARED, NEVER, .device = 1, USABLE);
    EXPECT_ZE(homeless, MIB, SHARED, NEVER, NOWHERE, USABLE);

    OK(ZE(zeContextMakeMemoryResident, ze_context, ze_devices[1], device, MIB));
    EXPECT_ZE(device, MIB, DEVICE, RESIDENT, .device = 1, USABLE, .resident_devices = 2);
    OK(ZE(zeContextEvictMemory, ze_context, ze_devices[1], device, MIB));
    EXPECT_ZE(device, MIB, DEVICE, EVICTED, .device = 1, USABLE);

    OK(ze.free(host));
    OK(ze_free_blocking(device));
    OK(ze.free(shared));
    OK(ze.free(homeless));
    EXPECT(query(host).size + query(device).size + query(shared).size + query(homeless).size, 0);
}

static void virtual_kinds(void)
{
    char *base = ze.reserve(4 * GRANULE), *at = base + GRANULE;
    uint64_t physical = ze.create(GRANULE);

    EXPECT(query(at).kind, FAULTLINE_KIND_RESERVATION);
    OK(ze.map(at, GRANULE, physical));
    EXPECT(query(at).access, FAULTLINE_ACCESS_NONE);
    OK(ze.set_access(at, GRANULE, FAULTLINE_ACCESS_READ_WRITE));
    EXPECT_ZE(at, GRANULE, MAPPING, RESIDENT, USABLE, .resident_devices = 1,
              .physical_handle = physical, .reservation_base = base,
              .reservation_size = 4 * GRANULE);
    OK(ze.unmap(at, GRANULE));
    OK(ZE(zePhysicalMemDestroy, ze_context, (ze_physical_mem_handle_t)physical));
    EXPECT(query(at).base, base);
    OK(ze.unreserve(base, 4 * GRANULE));
    EXPECT(query(at).base, NULL);
}

/* A handle taken at an interior pointer opens as one. */
static void ipc_kind(void)
{
    ze_ipc_mem_handle_t handle;
    void *first, *second;

    OK(ZE(zeMemGetIpcHandle, ze_context, ze.allocate(3 * MIB) + INSIDE, &handle));
    OK(ZE(zeMemOpenIpcHandle, ze_context, ze_devices[1], handle, 0, &first));
    EXPECT_ZE((char *)first - INSIDE, 3 * MIB, IPC, NEVER, .device = 1, USABLE);
    EXPECT(FAULTLINE(free)((char *)first - INSIDE), -EINVAL);

    OK(ZEX(zexMemOpenIpcHandles, ze_context, ze_devices[1], 1, &handle, 0, &second));
    EXPECT(second, first);
    EXPECT(query(first).references, 2);
    OK(ZE(zeMemCloseIpcHandle, ze_context, first));
    EXPECT(query(first).references, 1);
    OK(ZE(zeMemCloseIpcHandle, ze_context, first));
    EXPECT(query(first).base, NULL);
}

static char own[10000];

static void imported_kind(void)
{
    OK(ZEX(zexDriverImportExternalPointer, ze_driver, own, sizeof own));
    EXPECT_ZE(own, sizeof own, REGISTERED, NEVER, NOWHERE, .access = FAULTLINE_ACCESS_READ_WRITE);
    EXPECT(FAULTLINE(free)(own), -EINVAL);
    OK(ZEX(zexDriverReleaseImportedPointer, ze_driver, own));
    EXPECT(query(own).base, NULL);
}

SCENARIO(ze_every_kind)
{
    usm_kinds();
    virtual_kinds();
    ipc_kind();
    imported_kind();
}

/* The driver does not count imports, and takes any pointer into one. */
SCENARIO(ze_import_twice)
{
    OK(ZEX(zexDriverImportExternalPointer, ze_driver, own, sizeof own));
    OK(ZEX(zexDriverImportExternalPointer, ze_driver, own + 100, 100));
    EXPECT(query(own + 100).base, own);
    EXPECT(query(own).references, 2);
    OK(ZEX(zexDriverReleaseImportedPointer, ze_driver, own + 100));
    EXPECT(SIM_ZE(ranges)(NULL, 0), 0);
    EXPECT(query(own + 100).base, NULL);
}

static unsigned long questions(void)
{
    return ze.calls("zeMemGetAllocProperties") + ze.calls("zeMemGetAddressRange") +
           ze.calls("zeVirtualMemGetAccessAttribute") + ze.calls("zeDeviceGetProperties") +
           ze.calls("zeDeviceGet") + ze.calls("zeDeviceGetSubDevices");
}

SCENARIO(ze_query_alone)
{
    char *block = ze.allocate(MIB), *mapped = map_new(ze.reserve(GRANULE), GRANULE);
    unsigned long asked = questions();

    EXPECT(query(block + INSIDE).base, block);
    EXPECT(query(mapped + INSIDE).base, mapped);
    EXPECT(query(&asked).base, NULL);
    EXPECT(questions(), asked);
}

SCENARIO(ze_free_each_kind_through_the_api)
{
    OK(FAULTLINE(free)(ze_allocate_host(ze_context, MIB)));
    OK(FAULTLINE(free)(ze_allocate_device(ze_devices[1], MIB)));
    OK(FAULTLINE(free)(ze_allocate_shared(NULL, MIB)));
    EXPECT(SIM_ZE(ranges)(NULL, 0), 0);
}

SCENARIO(ze_outlive_a_context)
{
    ze_context_handle_t context = ze_new_context();
    char *block = ze_allocate_host(context, MIB);

    OK(ZE(zeContextDestroy, context));
    EXPECT(query(block).base, block);
    OK(ze.free(block));
    EXPECT(query(block).base, NULL);
}

SCENARIO(ze_use_a_mapping)
{
    ze_command_list_handle_t list = ze_new_immediate_list(ze_devices[0]);
    char *base = map_new(ze.reserve(GRANULE), GRANULE), pattern = 42, copied = 0;

    OK(ZE(zeCommandListAppendMemAdvise, list, ze_devices[0], base, GRANULE,
          ZE_MEMORY_ADVICE_SET_READ_MOSTLY));
    OK(ZE(zeCommandListAppendMemoryFill, list, base, &pattern, 1, GRANULE, NULL, 0, NULL));
    OK(ZE(zeCommandListAppendMemoryCopy, list, &copied, base + INSIDE, 1, NULL, 0, NULL));
    OK(ZE(zeCommandListDestroy, list));
    EXPECT(copied, pattern);
}

SCENARIO(ze_map_over_with_another_defect)
{
    char *base = map_new(ze.reserve(GRANULE), GRANULE);
    ze_physical_mem_handle_t physical = (ze_physical_mem_handle_t)ze.create(GRANULE);

    SAY("offset", ZE(zeVirtualMemMap, ze_context, base, GRANULE, physical, GRANULE, 0));
    SAY("access", ZE(zeVirtualMemMap, ze_context, base, GRANULE, physical, 0, 99));
}

SCENARIO(ze_access_after_a_double_map)
{
    char *base = map_new(ze.reserve(GRANULE), GRANULE);
    ze_memory_access_attribute_t access;
    size_t extent;

    EXPECT(ze.map(base, GRANULE, ze.create(GRANULE)), ZE_RESULT_ERROR_OVERLAPPING_REGIONS);
    OK(ZE(zeVirtualMemGetAccessAttribute, ze_context, base, GRANULE, &access, &extent));
    EXPECT(access, ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE);
}

SCENARIO(ze_count_devices)
{
    void *untouchable = mmap(NULL, KIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint32_t devices = 0, tiles = 0;

    OK(ZE(zeDeviceGet, ze_driver, &devices, untouchable));
    OK(ZE(zeDeviceGetSubDevices, ze_devices[0], &tiles, untouchable));
    EXPECT(devices * tiles, 4);
}
