/* Faults that either platform can have. */
#include "scenario.h"

#include <pthread.h>

static char *block;

/* The three steps of a use-after-free, for callers in other languages. */
SCENARIO(allocate_block)
{
    block = gpu->allocate(4 * MIB);
}

SCENARIO(free_block)
{
    OK(gpu->free(block));
}

SCENARIO(touch_block)
{
    touch(block + INSIDE, false);
}

SCENARIO(read_freed)
{
    block = gpu->allocate(4 * MIB); /* allocates */
    SAY("base", block);
    OK(gpu->launch(block, true));
    OK(gpu->wait());
    OK(gpu->free(block)); /* frees */
    touch(block + INSIDE, false);
}

SCENARIO(read_freed_and_tagged)
{
    block = gpu->allocate(4 * MIB);
    OK(FAULTLINE(tag)(block, "kv cache", NULL));
    OK(FAULTLINE(free)(block)); /* frees */
    touch(block, false);
}

SCENARIO(read_after_two_owners)
{
    block = gpu->allocate(4 * MIB); /* earlier */
    OK(gpu->free(block));
    EXPECT(gpu->allocate(4 * MIB), block); /* allocates */
    OK(gpu->free(block));                  /* frees */
    touch(block, false);
}

SCENARIO(read_a_page_of_small_blocks)
{
    char *blocks[3];

    for (int i = 0; i < 3; i++)
        SAY("base", blocks[i] = gpu->allocate(512));
    for (int i = 0; i < 3; i++)
        gpu->drop(blocks[i]);
    touch(blocks[1], false);
}

SCENARIO(read_freed_long_ago)
{
    block = gpu->allocate(64 * MIB);
    char *other = gpu->allocate(KIB);

    OK(gpu->free(block));
    for (int i = 0; i < 5000; i++)
        OK(gpu->free(gpu->allocate(KIB)));
    EXPECT(query(other).base, other);
    touch(block + 32 * MIB, false);
}

SCENARIO(write_unmapped)
{
    char *base = map_new(gpu->reserve(GRANULE), GRANULE); /* allocates */

    OK(gpu->unmap(base, GRANULE)); /* frees */
    touch(base + INSIDE, true);
}

SCENARIO(unmap_under_a_kernel)
{
    char *base = map_new(gpu->reserve(GRANULE), GRANULE); /* allocates */

    start_touching(base + INSIDE, true);
    OK(gpu->unmap(base, GRANULE)); /* frees */
    meet_the_fault();
}

SCENARIO(read_after_a_failed_map)
{
    char *base = gpu->reserve(GRANULE); /* allocates */

    gpu->fail_once(gpu->mapper);
    SAY("map", gpu->map(base, GRANULE, gpu->create(GRANULE)));
    touch(base + INSIDE, false);
}

SCENARIO(read_without_access)
{
    char *base = gpu->reserve(GRANULE);

    OK(gpu->map(base, GRANULE, gpu->create(GRANULE))); /* allocates */
    touch(base + INSIDE, false);
}

SCENARIO(write_read_only)
{
    char *base = map_new(gpu->reserve(GRANULE), GRANULE); /* allocates */

    OK(gpu->set_access(base, GRANULE, FAULTLINE_ACCESS_READ));
    touch(base + INSIDE, true);
}

/* The argument is the size of a block, and the distance from its end, in MiB: "8+3". */
SCENARIO(write_past_the_end)
{
    char *rest;
    size_t size = strtoul(argument, &rest, 10) * MIB;

    gpu->place((void *)0x500000000000);
    block = gpu->allocate(size); /* allocates */
    touch(block + size + strtoul(rest, NULL, 10) * MIB, true);
}

SCENARIO(write_before_the_start)
{
    gpu->place((void *)0x500000000000);
    block = gpu->allocate(MIB); /* allocates */
    touch(block - 4, true);
}

SCENARIO(read_address)
{
    touch((void *)strtoul(argument, NULL, 0), false);
}

SCENARIO(read_host_memory)
{
    static int in_the_file = 1;
    int on_the_stack = 1;

    block = calloc(1, 64);
    if (strcmp(argument, "heap") == 0)
        touch(block, false);
    else
        touch(strcmp(argument, "stack") == 0 ? &on_the_stack : &in_the_file, false);
}

SCENARIO(unmap_after_a_wait)
{
    char *base = map_new(gpu->reserve(GRANULE), GRANULE);

    OK(gpu->launch(base, true));
    OK(gpu->wait());
    OK(gpu->unmap(base, GRANULE));
    touch(base, false);
}

static void *wait_and_give_up(void *unused)
{
    if (gpu->enter)
        gpu->enter();
    if (gpu->wait())
        _Exit(3);
    return unused;
}

SCENARIO(wait_in_many_threads)
{
    pthread_t threads[8];

    start_touching(NULL, false);
    for (int i = 0; i < 8; i++)
        OK(pthread_create(&threads[i], NULL, wait_and_give_up, NULL));
    for (int i = 0; i < 8; i++)
        OK(pthread_join(threads[i], NULL));
}
