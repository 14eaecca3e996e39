/* Ranges of mixed sizes and pointers into them, for the programs that run under the layer. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include "bench.h"
#include "faultline.h"

#include <dlfcn.h>
#include <string.h>

#pragma weak faultline_query

#define PROBES (1 << 20)

struct block {
    uint64_t base, size;
};

struct probe {
    uint64_t address, base;
};

static inline void need_layer(void)
{
    if (!faultline_query)
        errx(2, "the layer is not preloaded");
}

/* Goes round the layer's dlsym by asking the C library's. */
static inline void *drivers_own(const char *name)
{
    __typeof__(dlsym) *plain_dlsym = dlsym(dlopen("libdl.so.2", RTLD_NOW), "dlsym");
    void *function = plain_dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    Dl_info found;

    REQUIRE(dladdr(function, &found) && strstr(found.dli_fname, "libcuda.so"));
    return function;
}

/* The start of the range that the layer finds, or 0. */
static inline uint64_t queried_base(uint64_t address)
{
    struct faultline_range range;

    return faultline_query((void *)address, &range, sizeof range) ? 0 : (uintptr_t)range.base;
}

/* From 512 bytes up, with as many in each doubling. */
static inline uint64_t mixed_size(uint64_t *seed, unsigned doublings)
{
    uint64_t least = UINT64_C(1) << random_below(seed, doublings);

    return (least + random_below(seed, least)) * 512;
}

/* Up to 8 MiB each, side by side but for a gap after one in eight, in random order. */
static inline struct block *lay_out(size_t count)
{
    struct block *blocks = allocate(count, sizeof *blocks);
    uint64_t seed = 1, next = UINT64_C(0x200000000000);

    for (size_t i = 0; i < count; i++) {
        size_t place = random_below(&seed, i + 1);

        blocks[i] = blocks[place];
        blocks[place] = (struct block){next, mixed_size(&seed, 14)};
        next += blocks[place].size + (random_below(&seed, 8) ? 0 : mixed_size(&seed, 14));
    }
    return blocks;
}

/* Every block is as likely as any other, and so is every byte of it. */
static inline struct probe *aim_at(const struct block *blocks, size_t count)
{
    struct probe *probes = allocate(PROBES, sizeof *probes);
    uint64_t seed = 2;

    for (size_t i = 0; i < PROBES; i++) {
        const struct block *block = &blocks[random_below(&seed, count)];

        probes[i] = (struct probe){block->base + random_below(&seed, block->size), block->base};
    }
    return probes;
}

#endif
