/* Scenarios beside UCX's memory hooks, which rewrite both imports and the code of functions. */
#include "hostile.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <ucm/api/ucm.h>

static void *watched;
static int allocations, frees;

static void count(ucm_event_type_t type, ucm_event_t *event, void *unused)
{
    allocations += type == UCM_EVENT_MEM_TYPE_ALLOC;
    if (type == UCM_EVENT_MEM_TYPE_FREE)
        frees += event->mem_type.address == watched;
    if (type == UCM_EVENT_MUNMAP)
        frees += event->munmap.address == watched;
}

static void host_hooks(char **arguments)
{
    const int events = UCM_EVENT_MUNMAP | UCM_EVENT_VM_MAPPED | UCM_EVENT_VM_UNMAPPED;

    REQUIRE(ucm_set_event_handler(events, 0, count, NULL) == UCS_OK);
    use_memory(open_vendor(arguments[0]), 1000);
    watched = mmap(NULL, GRANULE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(munmap(watched, GRANULE) == 0);
    printf("frees %d\n", frees);
    REQUIRE(ucm_test_events(events) == UCS_OK);
}

static void print_counts(const char *route)
{
    printf("%s allocations %d, frees %d\n", route, allocations, frees);
    allocations = frees = 0;
}

static void use_pointers(const char *route, int (*allocate)(void **, size_t), int (*free)(void *))
{
    REQUIRE(allocate(&watched, 2000) == 0 && free(watched) == 0);
    print_counts(route);
}

static void cuda_hooks(char **arguments)
{
    const int events = UCM_EVENT_MEM_TYPE_ALLOC | UCM_EVENT_MEM_TYPE_FREE;
    int (*resolve)(const char *, void **, int, uint64_t, void *);
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL), *allocate, *free;

    REQUIRE(driver && dlopen("libucm_cuda.so.0", RTLD_NOW | RTLD_GLOBAL));
    const struct vendor *gpu = open_vendor("cuda");
    REQUIRE(ucm_set_event_handler(events, 0, count, NULL) == UCS_OK);
    allocations = 0;

    struct block block = gpu->allocate(FAULTLINE_KIND_DEVICE, 1000);
    watched = block.base;
    REQUIRE(gpu->release(block) == 0);
    print_counts("linked");

    use_pointers("dlsym", dlsym(driver, "cuMemAlloc_v2"), dlsym(driver, "cuMemFree_v2"));

    resolve = dlsym(driver, "cuGetProcAddress_v2");
    REQUIRE(resolve("cuMemAlloc", &allocate, 12000, 0, NULL) == 0);
    REQUIRE(resolve("cuMemFree", &free, 12000, 0, NULL) == 0);
    use_pointers("resolver", allocate, free);
}

const struct scenario scenarios[] = {{"host-hooks", host_hooks}, {"cuda-hooks", cuda_hooks}, {0}};
