/* Single calls on a real NVIDIA GPU. Run it with the layer preloaded.
 * Usage: gpu-calls query RANGES | launch | launch-profile | pool
 */
#include "../examples/cuda-kernels.h"
#include "sampler.h"
#include "workload.h"

#include <unistd.h>

#pragma weak bench_sample_thread
#pragma weak bench_stop_sampling
#pragma weak bench_take_samples

#define WARM_UP 70000 /* launches, after which the record has stopped growing */
#define BURST 250     /* launches; far fewer than fill the driver's queue */

static struct probe *probes;
static CUfunction kernel;
static CUdeviceptr target;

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

        REQUIRE(queried_base(probe->address) == probe->base);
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
    struct block *blocks = allocate(count, sizeof *blocks);
    uint64_t seed = 1;

    for (size_t i = 0; i < count; i++) {
        CUdeviceptr base;

        blocks[i].size = mixed_size(&seed, 8);
        CHECK(cuMemAlloc(&base, blocks[i].size));
        blocks[i].base = base;
    }
    probes = aim_at(blocks, count);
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

static void prepare_launches(void)
{
    kernel = load_kernel("write_byte");
    CHECK(cuMemAlloc(&target, 1));
    for (size_t i = 0; i < WARM_UP / BURST; i++)
        time_burst(cuLaunchKernel);
}

/* Not a race: the wait for the GPU after each burst must stay out of the time. */
static void time_launches(void)
{
    __typeof__(cuLaunchKernel) *bare = drivers_own("cuLaunchKernel");

    REQUIRE(bare != cuLaunchKernel);
    prepare_launches();
    for (size_t turn = 0; turn < 800; turn++) {
        size_t layered = (turn + turn / 2) % 2;

        printf("launch\t%s\t%.2f\n", layered ? "faultline" : "bare",
               time_burst(layered ? cuLaunchKernel : bare));
    }
}

/* Prints a line of sampled addresses, and then the memory map that explains them. */
static void profile_launches(void)
{
    FILE *map = fopen("/proc/self/maps", "r");
    const uintptr_t *addresses;

    REQUIRE(map && bench_sample_thread);
    prepare_launches();
    bench_sample_thread(getpid(), 97000, false);
    for (size_t i = 0; i < 1600; i++)
        time_burst(cuLaunchKernel);
    bench_stop_sampling();
    for (size_t count = bench_take_samples(&addresses); count--;)
        printf("%zx ", addresses[count]);
    putchar('\n');
    for (int byte; (byte = getc(map)) != EOF;)
        putchar(byte);
    fclose(map);
}

struct pool_calls {
    __typeof__(cuMemAllocAsync) *alloc;
    __typeof__(cuMemFreeAsync) *free;
};

static void use_pool(void *data, size_t calls)
{
    const struct pool_calls *pool = data;

    for (size_t i = 0; i < calls / 2; i++) {
        CUdeviceptr block;

        CHECK(pool->alloc(&block, 4096, NULL));
        CHECK(pool->free(block, NULL));
    }
}

static void time_pool(void)
{
    struct pool_calls layered = {cuMemAllocAsync, cuMemFreeAsync};
    struct pool_calls bare = {drivers_own("cuMemAllocAsync"), drivers_own("cuMemFreeAsync")};
    const struct contestant contestants[] = {{"faultline", use_pool, &layered},
                                             {"bare", use_pool, &bare}};

    /* A pool that is in use keeps its memory. */
    CHECK(cuMemAllocAsync(&target, 4096, NULL));
    REQUIRE(queried_base(target) == target);
    race("pool", contestants, COUNT(contestants), 31, 10000);
}

int main(int argc, char **argv)
{
    need_layer();
    use_device(0);
    if (argc == 3 && strcmp(argv[1], "query") == 0)
        time_queries(parse_count(argv[2]));
    else if (argc == 2 && strcmp(argv[1], "launch") == 0)
        time_launches();
    else if (argc == 2 && strcmp(argv[1], "launch-profile") == 0)
        profile_launches();
    else if (argc == 2 && strcmp(argv[1], "pool") == 0)
        time_pool();
    else
        errx(2, "usage: gpu-calls query RANGES | launch | launch-profile | pool");
    return 0;
}
