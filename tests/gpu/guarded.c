/* Programs for guard mode. Usage: guarded NAME [SIZE]. The bugs pass unnoticed without it. The
 * others are correct, and print what they can observe, which guard mode must not change. */
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "memory.h"

#define NAMED_IN_STACKS __attribute__((noinline)) static

static CUfunction read_byte, write_byte;
static size_t size = KIB;

NAMED_IN_STACKS CUdeviceptr allocate_victim(void)
{
    CUdeviceptr block;

    CHECK(cuMemAlloc(&block, size));
    printf("victim %#llx\n", block);
    return block;
}

NAMED_IN_STACKS void free_victim(CUdeviceptr block)
{
    CHECK(cuMemFree(block));
}

static CUdeviceptr allocate(void)
{
    CUdeviceptr block;

    CHECK(cuMemAlloc(&block, size));
    return block;
}

static void use_after_free(void)
{
    CUdeviceptr block = allocate_victim();

    free_victim(block);
    CHECK(launch(write_byte, NULL, block, 1));
}

static void stale_pointer(void)
{
    CUdeviceptr block = allocate_victim();

    free_victim(block);
    for (int i = 0; i < 200; i++)
        CHECK(cuMemFree(allocate()));
    allocate(); /* the driver would give it the victim's address */
    CHECK(launch(write_byte, NULL, block, 1));
}

static void read_past_end(void)
{
    CHECK(launch(read_byte, NULL, allocate_victim() + size, 0));
}

static void write_past_end(void)
{
    CUdeviceptr block = allocate_victim();

    CHECK(launch(write_byte, NULL, block + size, 1));
    if (cuCtxSynchronize() == CUDA_SUCCESS)
        free_victim(block);
}

static void underrun(void)
{
    CHECK(launch(write_byte, NULL, allocate_victim() - 1, 1));
}

static uint64_t attribute(CUpointer_attribute name, CUdeviceptr address)
{
    uint64_t value = 0;
    CUresult result = cuPointerGetAttribute(&value, name, address);

    return result ? ~(uint64_t)result : value;
}

static void describe(const char *what, CUdeviceptr block, size_t offset)
{
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                   CU_POINTER_ATTRIBUTE_RANGE_SIZE, CU_POINTER_ATTRIBUTE_CONTEXT};
    uint64_t many[3] = {0};
    CUdeviceptr at = block + offset, base = 0;
    size_t length = 0;
    CUcontext context;

    CHECK(cuCtxGetCurrent(&context));
    CHECK(cuMemGetAddressRange(&base, &length, at));
    CHECK(cuPointerGetAttributes(3, names, (void *[]){many, many + 1, many + 2}, at));
    printf("%s-range %lld %zu\n", what, base - block, length);
    printf("%s-together %lld %lu %d\n", what, many[0] - block, many[1],
           many[2] == (uintptr_t)context);
    printf("%s-alone %lld %lu %d\n", what, attribute(names[0], at) - block, attribute(names[1], at),
           attribute(names[2], at) == (uintptr_t)context);
    printf("%s-pointer %lld\n", what, attribute(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, at) - block);
    printf("%s-type %lu\n", what, attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, at));
    printf("%s-device %lu\n", what, attribute(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, at));
    printf("%s-managed %lu\n", what, attribute(CU_POINTER_ATTRIBUTE_IS_MANAGED, at));
    printf("%s-access %lu\n", what, attribute(CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, at));
}

static void queries(void)
{
    CUmemGenericAllocationHandle handle;
    CUdeviceptr block = allocate(), rows;
    unsigned on = 1;
    size_t pitch;

    CHECK(cuMemAllocPitch(&rows, &pitch, 100, 7, 4));
    printf("alignment %llu %llu\npitch %zu\n", block % 256, rows % 256, pitch);
    describe("first", block, 0);
    describe("last", block, size - 1);
    describe("rows", rows, pitch);
    printf("set-sync %d\n", cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, block));
    printf("sync %lu\n", attribute(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, block));
    printf("retain %d\n", cuMemRetainAllocationHandle(&handle, (void *)block));
    CHECK(cuMemFree(rows));
    CHECK(cuMemFree(block));
    printf("freed %d\n", cuMemGetAddressRange(&rows, &pitch, block));
}

/* Libraries that cache a block's registration tell blocks apart by this number. */
static void identities(void)
{
    uint64_t seen[100];
    int repeats = 0;

    for (size_t i = 0; i < COUNT(seen); i++) {
        CUdeviceptr block = allocate();

        CHECK(cuPointerGetAttribute(&seen[i], CU_POINTER_ATTRIBUTE_BUFFER_ID, block));
        for (size_t earlier = 0; earlier < i; earlier++)
            repeats += seen[earlier] == seen[i];
        if (i % 4)
            CHECK(cuMemFree(block));
    }
    printf("repeats %d\n", repeats);
}

static void synchronous(void)
{
    CUdeviceptr block = allocate();
    unsigned before, after;

    CHECK(cuCtxGetFlags(&before));
    for (unsigned turn = 0, on = 1; turn < 3; turn++, on = !on) {
        CHECK(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, block));
        printf("sync-%u %lu\n", turn, attribute(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, block));
    }
    CHECK(cuCtxGetFlags(&after));
    printf("changed-flags %#x\n", before ^ after);
}

static void frees(void)
{
    CUfunction late = load_kernel("spin_then_write");
    CUdeviceptr busy = allocate(), ordered = allocate();
    CUstream stream = new_stream();

    CHECK(launch(late, stream, busy, 100000000));
    printf("free %d\n", cuMemFree(busy));
    CHECK(launch(late, stream, ordered, 100000000));
    printf("free-async %d\n", cuMemFreeAsync(ordered, stream));
}

static void reset(void)
{
    CUdeviceptr block = allocate(), base;
    size_t length;

    CHECK(cuDevicePrimaryCtxReset(0));
    use_device(0);
    CUresult result = cuMemGetAddressRange(&base, &length, block);
    printf("survived %d\n", result == CUDA_SUCCESS && base == block && length == size);
}

/* As PyTorch does it: the capture is global, and the thread relaxes it around an allocation. */
static void capture(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUstream stream = new_stream();
    CUdeviceptr earlier = allocate();
    CUgraphExec executable;
    unsigned char byte;
    CUgraph graph;

    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuThreadExchangeStreamCaptureMode(&mode));
    CUdeviceptr block = allocate();
    CHECK(cuMemFree(earlier));
    CHECK(cuThreadExchangeStreamCaptureMode(&mode));
    CHECK(launch(write_byte, stream, block, 42));
    CHECK(cuStreamEndCapture(stream, &graph));

    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CHECK(cuGraphLaunch(executable, stream));
    CHECK(cuStreamSynchronize(stream));
    CHECK(cuMemcpyDtoH(&byte, block, 1));
    CHECK(cuMemFree(block));
    printf("byte %d\n", byte);
}

static void peers(void)
{
    int devices;

    CHECK(cuDeviceGetCount(&devices));
    printf("devices %d\n", devices);
    if (devices < 2)
        return;

    CUcontext owner = use_device(0);
    CUdeviceptr before = allocate();
    use_device(1);
    CHECK(cuCtxEnablePeerAccess(owner, 0));
    use_device(0);
    CUdeviceptr after = allocate();
    use_device(1);
    CHECK(launch(load_kernel("read_byte"), NULL, before, after));
}

static void ipc(void)
{
    CUipcMemHandle handle;

    printf("export %d\n", cuIpcGetMemHandle(&handle, allocate()));
}

#define PROGRAM(function)   \
    {                       \
#function, function \
    }

static const struct {
    const char *name;
    void (*run)(void);
} programs[] = {
    PROGRAM(use_after_free), PROGRAM(stale_pointer), PROGRAM(read_past_end),
    PROGRAM(write_past_end), PROGRAM(underrun),      PROGRAM(queries),
    PROGRAM(synchronous),    PROGRAM(frees),         PROGRAM(reset),
    PROGRAM(capture),        PROGRAM(peers),         PROGRAM(ipc),
    PROGRAM(identities),
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < COUNT(programs); i++) {
        if (strcmp(programs[i].name, argv[1]) != 0)
            continue;
        size = argc > 2 ? strtoul(argv[2], NULL, 0) : size;
        use_device(0);
        read_byte = load_kernel("read_byte");
        write_byte = load_kernel("write_byte");
        allocate(); /* a neighbour, as every real program has */
        programs[i].run();
        printf("result %d\n", cuCtxSynchronize());
        return 0;
    }
    fprintf(stderr, "usage: guarded NAME [SIZE], with a name from guarded.c\n");
    return 2;
}
