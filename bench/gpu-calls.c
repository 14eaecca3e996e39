/* Single calls on a real NVIDIA GPU. Run it with the layer preloaded.
 * Usage: gpu-calls query RANGES | launch
 */
#include "../examples/cuda-kernels.h"
#include "bench.h"
#include "faultline.h"

#include <dlfcn.h>
#include <string.h>

#pragma weak faultline_query

#define PROBES (1 << 18)
#define BURST 250 /* launches; far fewer than fill the driver's queue */

static struct probe {
    CUdeviceptr address, base;
} probes[PROBES];

static CUfunction kernel;
static CUdeviceptr target;

/* Goes round the layer's dlsym by asking the C library's. */
static void *drivers_own(const char *name)
{
    __typeof__(dlsym) *plain_dlsym = dlsym(dlopen("libdl.so.2", RTLD_NOW), "dlsym");
    void *function = plain_dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    Dl_info found;

    REQUIRE(dladdr(function, &found) && strstr(found.dli_fname, "libcuda.so"));
    return function;
}

static const struct probe *next_probe(void)
{
    static size_t at;

    return &probes[at++ % PROBES];
}

static void ask_layer(void *data, size_t count)
{
    (void)data;
    while (count--) {
        const struct probe *probe = next_probe();
        struct faultline_range range;

        REQUIRE(faultline_query((void *)probe->address, &range, sizeof range) == 0 &&
                range.base == (void *)probe->base);
    }
}

static void ask_driver(void *data, size_t count)
{
    __typeof__(cuPointerGetAttribute) *get = data;

    while (count--) {
        const struct probe *probe = next_probe();
        CUdeviceptr base;

        REQUIRE(get(&base, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, probe->address) == 0 &&
                base == probe->base);
    }
}

static void time_queries(size_t count)
{
    const struct contestant contestants[] = {
        {"faultline_query", ask_layer, NULL},
        {"cuPointerGetAttribute", ask_driver, drivers_own("cuPointerGetAttribute")}};
    struct {
        CUdeviceptr base;
        size_t size;
    } *blocks = allocate(count, sizeof *blocks);
    uint64_t seed = 1;

    for (size_t i = 0; i < count; i++) {
        blocks[i].size = (size_t)512 << random_below(&seed, 9);
        CHECK(cuMemAlloc(&blocks[i].base, blocks[i].size));
    }
    for (size_t i = 0; i < PROBES; i++) {
        size_t chosen = random_below(&seed, count);

        probes[i].base = blocks[chosen].base;
        probes[i].address = probes[i].base + random_below(&seed, blocks[chosen].size);
    }
    free(blocks);
    race("query", contestants, COUNT(contestants), 21, 50000);
}

static double time_burst(__typeof__(cuLaunchKernel) *launch_kernel)
{
    static uint64_t value;
    void *parameters[] = {&target, &value};
    double start = thread_ns(), spent;
    uint8_t written;

    for (size_t i = 0; i < BURST; i++) {
        value++;
        CHECK(launch_kernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL));
    }
    spent = thread_ns() - start;
    CHECK(cuMemcpyDtoH(&written, target, 1));
    REQUIRE(written == (uint8_t)value);
    return spent / BURST;
}

/* Not a race: the wait for the GPU after each burst must stay out of the time. */
static void time_launches(void)
{
    __typeof__(cuLaunchKernel) *bare = drivers_own("cuLaunchKernel");

    REQUIRE(bare != cuLaunchKernel);
    kernel = load_kernel("write_byte");
    CHECK(cuMemAlloc(&target, 1));
    for (size_t turn = 0; turn < 2000; turn++) {
        size_t layered = (turn + turn / 2) % 2;

        printf("launch\t%s\t%.2f\n", layered ? "faultline" : "bare",
               time_burst(layered ? cuLaunchKernel : bare));
    }
}

int main(int argc, char **argv)
{
    if (!faultline_query)
        errx(2, "the layer is not preloaded");
    use_device(0);
    if (argc == 3 && strcmp(argv[1], "query") == 0)
        time_queries(parse_count(argv[2]));
    else if (argc == 2 && strcmp(argv[1], "launch") == 0)
        time_launches();
    else
        errx(2, "usage: gpu-calls query RANGES | launch");
    return 0;
}
