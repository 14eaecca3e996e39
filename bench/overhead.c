/* What the layer adds to allocations. Run it with the layer preloaded, on the null driver.
 * Usage: overhead time FRAMES | live RANGES | operations COUNT    (the last two need FAULTLINE_DIR)
 */
#include "workload.h"

#include <cuda.h>
#include <execinfo.h>
#include <ftw.h>
#include <unistd.h>

#define LIVE 1000
#define DEFAULT_DEPTH 24

struct driver {
    __typeof__(cuMemAlloc) *alloc;
    __typeof__(cuMemFree) *free;
};

static struct driver layered = {cuMemAlloc, cuMemFree};
static struct block *blocks;

static void allocate_all(size_t count)
{
    for (size_t i = 0; i < count; i++)
        REQUIRE(cuMemAlloc(&(CUdeviceptr){blocks[i].base}, blocks[i].size) == CUDA_SUCCESS);
}

static void check_all(size_t count)
{
    for (size_t i = 0; i < count; i++)
        REQUIRE(queried_base(blocks[i].base + blocks[i].size - 1) == blocks[i].base);
}

/* Frees a block at random and allocates it again, which makes two calls. */
static void replace(void *data, size_t calls)
{
    static uint64_t seed = 3;
    const struct driver *driver = data;

    for (size_t i = 0; i < calls / 2; i++) {
        const struct block *block = &blocks[random_below(&seed, LIVE)];

        REQUIRE(driver->free(block->base) == CUDA_SUCCESS);
        REQUIRE(driver->alloc(&(CUdeviceptr){block->base}, block->size) == CUDA_SUCCESS);
    }
}

static void trace_back(void *data, size_t calls)
{
    void *frames[DEFAULT_DEPTH];

    while (calls--)
        REQUIRE(backtrace(frames, DEFAULT_DEPTH) == *(int *)data);
}

/* NOLINTNEXTLINE(misc-no-recursion): that is how the stack gets deep */
__attribute__((noinline)) static void time_calls(int frames)
{
    struct driver bare = {drivers_own("cuMemAlloc_v2"), drivers_own("cuMemFree_v2")};
    const struct contestant contestants[] = {{"faultline", replace, &layered},
                                             {"bare", replace, &bare},
                                             {"backtrace", trace_back, &frames}};
    void *here[DEFAULT_DEPTH];

    /* A contestant runs one frame below this one. */
    if (backtrace(here, DEFAULT_DEPTH) + 1 < frames)
        time_calls(frames);
    else
        race("time", contestants, COUNT(contestants), 31, 20000);
}

static double record_bytes;

static int add_size(const char *path, const struct stat *status, int type)
{
    (void)path;
    record_bytes += type == FTW_F ? (double)status->st_size : 0;
    return 0;
}

/* Anonymous pages, and so with the allocator's waste and without the record. */
static double heap_bytes(void)
{
    FILE *file = fopen("/proc/self/statm", "r");
    char line[128], *at;
    double resident;

    REQUIRE(file && fgets(line, sizeof line, file) && fclose(file) == 0);
    resident = strtod(strchr(line, ' '), &at);
    return (resident - strtod(at, NULL)) * getpagesize();
}

static void print_sizes(size_t row, double heap_before)
{
    const char *folder = getenv("FAULTLINE_DIR");

    record_bytes = 0;
    REQUIRE(folder && ftw(folder, add_size, 4) == 0 && record_bytes > 0);
    printf("%zu\theap\t%.0f\n%zu\trecord\t%.0f\n", row, heap_bytes() - heap_before, row,
           record_bytes);
}

static void measure_live(size_t count)
{
    double before = heap_bytes();

    allocate_all(count);
    check_all(count);
    print_sizes(count, before);
}

/* Every block moves on to addresses that were never used, so whatever stays behind would show. */
static void measure_operations(size_t total)
{
    double before = heap_bytes();

    allocate_all(LIVE);
    for (size_t done = 0, next_row = 1000000; done < total;) {
        for (size_t i = 0; i < LIVE; i++, done += 2) {
            REQUIRE(cuMemFree(blocks[i].base) == CUDA_SUCCESS && !queried_base(blocks[i].base));
            blocks[i].base += UINT64_C(1) << 31;
            REQUIRE(cuMemAlloc(&(CUdeviceptr){blocks[i].base}, blocks[i].size) == CUDA_SUCCESS);
        }
        if (done >= next_row) {
            print_sizes(done, before);
            next_row *= 10;
        }
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc == 3 ? argv[1] : "";
    size_t count = argc == 3 ? parse_count(argv[2]) : 0;

    need_layer();
    blocks = lay_out(strcmp(mode, "live") == 0 ? count : LIVE);
    if (strcmp(mode, "time") == 0 && count <= DEFAULT_DEPTH) {
        allocate_all(LIVE);
        time_calls((int)count);
        check_all(LIVE);
    } else if (strcmp(mode, "live") == 0) {
        measure_live(count);
    } else if (strcmp(mode, "operations") == 0) {
        measure_operations(count);
    } else {
        errx(2, "usage: overhead time FRAMES (at most %d) | live RANGES | operations COUNT",
             DEFAULT_DEPTH);
    }
    return 0;
}
