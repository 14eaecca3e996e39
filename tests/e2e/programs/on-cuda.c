#include "on-cuda.h"

#define API_VERSION 12000

void *libcuda;
CUcontext cuda_context;

typedef CUresult resolver_v1(const char *, void **, int, cuuint64_t);

/* Like the runtime, it takes the resolver from the resolver. */
void *cuda_find(const char *name)
{
    if (route_is("dlsym") || route_is("deepbind"))
        return symbol(libcuda, name);

    __typeof__(&cuGetProcAddress) resolve = symbol(libcuda, "cuGetProcAddress_v2");
    int flags = route_is("per-thread") ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0;
    bool v1 = route_is("resolver-v1");
    void *resolver, *found;
    char base[64];

    snprintf(base, sizeof base, "%.*s", (int)strcspn(name, "_"), name);
    OK(resolve("cuGetProcAddress", &resolver, v1 ? 11030 : API_VERSION, 0, NULL));
    OK(v1 ? ((resolver_v1 *)resolver)(base, &found, API_VERSION, flags)
          : ((__typeof__(resolve))resolver)(base, &found, API_VERSION, flags, NULL));
    return found;
}

CUcontext cuda_use_device(int device)
{
    CUcontext context;

    OK(CU(cuDevicePrimaryCtxRetain, &context, device));
    OK(CU(cuCtxSetCurrent, context));
    return context;
}

static void cuda_open(void)
{
    libcuda = open_driver("libcuda.so.1");
    OK(CU(cuInit, 0));
    cuda_context = cuda_use_device(0);
}

static void cuda_enter(void)
{
    OK(CU(cuCtxSetCurrent, cuda_context));
}

CUstream cuda_new_stream(void)
{
    CUstream stream;

    OK(CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static char *cuda_allocate(size_t size)
{
    CUdeviceptr base;

    OK(CU(cuMemAlloc, &base, size));
    return (char *)base;
}

static int cuda_free(void *base)
{
    return CU(cuMemFree, (CUdeviceptr)base);
}

static char *cuda_reserve(size_t size)
{
    CUdeviceptr base;

    OK(CU(cuMemAddressReserve, &base, size, 0, 0, 0));
    return (char *)base;
}

static int cuda_unreserve(void *base, size_t size)
{
    return CU(cuMemAddressFree, (CUdeviceptr)base, size);
}

uint64_t cuda_create(size_t size, int device, CUmemAllocationHandleType export_as)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .requestedHandleTypes = export_as,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    CUmemGenericAllocationHandle handle;

    OK(CU(cuMemCreate, &handle, size, &properties, 0));
    return handle;
}

static uint64_t cuda_create_plain(size_t size)
{
    return cuda_create(size, 0, CU_MEM_HANDLE_TYPE_NONE);
}

static int cuda_map(void *base, size_t size, uint64_t physical)
{
    return CU(cuMemMap, (CUdeviceptr)base, size, 0, physical, 0);
}

static int cuda_set_access(void *base, size_t size, enum faultline_access access)
{
    CUmemAccessDesc grant = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, (CUmemAccess_flags)access};

    return CU(cuMemSetAccess, (CUdeviceptr)base, size, &grant, 1);
}

static int cuda_unmap(void *base, size_t size)
{
    return CU(cuMemUnmap, (CUdeviceptr)base, size);
}

/* The simulated driver needs only a kernel's name. */
int cuda_launch_on(CUstream stream, const void *address, bool write)
{
    static const char ptx[] = ".entry read_byte(\n.entry write_byte(\n";
    uint64_t value = 0;
    void *parameters[] = {&address, &value};
    CUfunction kernel;
    CUmodule module;
    CUresult result = CU(cuModuleLoadData, &module, ptx);

    if (result)
        return result;
    OK(CU(cuModuleGetFunction, &kernel, module, write ? "write_byte" : "read_byte"));
    return CU(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL);
}

static int cuda_launch(const void *address, bool write)
{
    return cuda_launch_on(NULL, address, write);
}

static int cuda_wait(void)
{
    return CU(cuStreamSynchronize, NULL);
}

static void cuda_place(const void *address)
{
    SIM_CUDA(place)((uintptr_t)address);
}

static void cuda_drop(const void *base)
{
    OK(SIM_CUDA(drop)((uintptr_t)base));
}

static void cuda_fail_once(const char *function)
{
    SIM_CUDA(fail)(function, CUDA_ERROR_OUT_OF_MEMORY, 1);
}

static unsigned long cuda_calls(const char *function)
{
    return SIM_CUDA(calls)(function);
}

const struct gpu cuda = {
    .name = "cuda",
    .platform = FAULTLINE_PLATFORM_CUDA,
    .open = cuda_open,
    .enter = cuda_enter,
    .allocate = cuda_allocate,
    .free = cuda_free,
    .reserve = cuda_reserve,
    .unreserve = cuda_unreserve,
    .create = cuda_create_plain,
    .map = cuda_map,
    .set_access = cuda_set_access,
    .unmap = cuda_unmap,
    .launch = cuda_launch,
    .wait = cuda_wait,
    .place = cuda_place,
    .drop = cuda_drop,
    .fail_once = cuda_fail_once,
    .calls = cuda_calls,
    .allocator = "cuMemAlloc",
    .freer = "cuMemFree",
    .mapper = "cuMemMap",
    .unmapper = "cuMemUnmap",
};
