/* The C API, and how the map follows the driver. */
#include "scenario.h"

SCENARIO(query_bounds)
{
    char *block = gpu->allocate(3 * MIB + 1);
    struct faultline_range untouched = {.size = 7};

    EXPECT(query(block + 3 * MIB).base, block);
    EXPECT(query(block + 3 * MIB + 1).base, NULL);
    EXPECT(query(block - 1).base, NULL);
    EXPECT(query(NULL).base, NULL);
    EXPECT(query((void *)UINTPTR_MAX).base, NULL);

    errno = EDOM;
    EXPECT(FAULTLINE(query)(&block, &untouched, sizeof untouched), -ENOENT);
    EXPECT(untouched.size, 7);
    EXPECT(errno, EDOM);
}

SCENARIO(query_sizes)
{
    char *block = gpu->allocate(MIB);
    struct faultline_range whole = query(block);
    union {
        struct faultline_range range;
        unsigned char bytes[sizeof whole + 64];
    } out;

    for (size_t size = 0; size < sizeof out; size += 8) {
        memset(&out, 0xff, sizeof out);
        OK(FAULTLINE(query)(block, &out.range, size));
        for (size_t i = 0; i < sizeof out; i++)
            EXPECT(out.bytes[i], i >= size          ? 0xff
                                 : i < sizeof whole ? ((unsigned char *)&whole)[i]
                                                    : 0);
    }
    OK(FAULTLINE(query)(block, NULL, 0));
    EXPECT(FAULTLINE(query)(block, NULL, sizeof whole), -EINVAL);
}

SCENARIO(free_through_the_api)
{
    char *block = gpu->allocate(MIB);
    char *reserved = gpu->reserve(2 * GRANULE);

    EXPECT(FAULTLINE(free)(block + 8), -EINVAL);
    EXPECT(FAULTLINE(free)(reserved), -EINVAL);
    EXPECT(FAULTLINE(free)(map_new(reserved, GRANULE)), -EINVAL);
    EXPECT(FAULTLINE(free)(&block), -ENOENT);
    EXPECT(gpu->calls(gpu->freer), 0);

    gpu->fail_once(gpu->freer);
    EXPECT(FAULTLINE(free)(block), -EIO);
    EXPECT(query(block).base, block);

    OK(FAULTLINE(free)(block));
    EXPECT(gpu->calls(gpu->freer), 2);
    EXPECT(FAULTLINE(free)(block), -ENOENT);
}

SCENARIO(tags)
{
    char *block = gpu->allocate(MIB);
    char name[FAULTLINE_TAG_MAX + 1] = "slab";

    OK(FAULTLINE(tag)(block + INSIDE, name, &block));
    memset(name, 'x', FAULTLINE_TAG_MAX);
    const char *first = query(block).tag;
    OK(strcmp(first, "slab"));
    EXPECT(query(block).owner, &block);

    EXPECT(FAULTLINE(tag)(block, name, NULL), -ENAMETOOLONG);
    EXPECT(query(block).owner, &block);
    OK(FAULTLINE(tag)(block, name + 1, NULL));
    OK(strcmp(query(block).tag, name + 1));
    OK(FAULTLINE(tag)(block, NULL, name));
    EXPECT(query(block).tag, NULL);
    EXPECT(FAULTLINE(tag)(name, "stack", NULL), -ENOENT);

    OK(FAULTLINE(tag)(block, "dies with the block", &block));
    OK(gpu->free(block));
    EXPECT(gpu->allocate(MIB), block);
    EXPECT(query(block).tag, NULL);
    EXPECT(query(block).owner, NULL);
    OK(strcmp(first, "slab"));
}

SCENARIO(failed_calls)
{
    char *block = gpu->allocate(MIB);
    char *base = gpu->reserve(GRANULE);

    gpu->fail_once(gpu->freer);
    EXPECT(gpu->free(block) != 0, true);
    EXPECT(query(block).base, block);

    gpu->fail_once(gpu->mapper);
    EXPECT(gpu->map(base, GRANULE, gpu->create(GRANULE)) != 0, true);
    EXPECT(query(base).kind, FAULTLINE_KIND_RESERVATION);

    map_new(base, GRANULE);
    gpu->fail_once(gpu->unmapper);
    EXPECT(gpu->unmap(base, GRANULE) != 0, true);
    EXPECT(query(base).kind, FAULTLINE_KIND_MAPPING);
}

/* One new block covers two that were freed unseen. */
SCENARIO(missed_free)
{
    char *start = (char *)0x500000000000;

    for (size_t i = 0; i < 2; i++) {
        gpu->place(start + i * GRANULE);
        gpu->drop(gpu->allocate(GRANULE)); /* is lost */
    }
    gpu->place(start + MIB);
    EXPECT(gpu->allocate(GRANULE), start + MIB);
    EXPECT(gpu->calls(gpu->allocator), 3);
    EXPECT(query(start).base, NULL);
    EXPECT(query(start + GRANULE).base, start + MIB);
    EXPECT(query(start + GRANULE + MIB).base, NULL);
    touch(start, false);
}

SCENARIO(terabyte_reservation)
{
    const size_t size = MIB * MIB;
    char *base = gpu->reserve(size);
    char *last = map_new(base + size - GRANULE, GRANULE);

    EXPECT(query(last - 1).base, base);
    EXPECT(query(last - 1).size, size);
    EXPECT(query(last).kind, FAULTLINE_KIND_MAPPING);
    EXPECT(query(last).reservation_base, base);
    OK(gpu->unmap(last, GRANULE));
    OK(gpu->unreserve(base, size));
    EXPECT(query(last).base, NULL);
}

SCENARIO(disabled)
{
    char *base = map_new(gpu->reserve(GRANULE), GRANULE);

    EXPECT(query(gpu->allocate(MIB)).base, NULL);
    SAY("again", gpu->map(base, GRANULE, gpu->create(GRANULE)));
}
