/* Guard mode on either platform. */
#include "scenario.h"

static bool is_guarded(const void *block)
{
    return query(block).flags & FAULTLINE_FLAG_GUARDED;
}

/* The argument is the offset to write at, in a block of 1000 bytes. */
SCENARIO(stray_from_a_small_block)
{
    char *block;

    gpu->allocate(1000);
    block = gpu->allocate(1000); /* allocates */
    gpu->allocate(1000);
    SAY("base", block);
    start_touching(block + strtol(argument, NULL, 0), true);
    if (gpu->wait() == 0)
        OK(gpu->free(block)); /* frees */
}

SCENARIO(use_a_small_block_long_after_its_free)
{
    char *block;

    gpu->allocate(KIB);
    block = gpu->allocate(KIB); /* allocates */
    OK(gpu->free(block));       /* frees */
    for (int i = 0; i < 3000; i++)
        OK(gpu->free(gpu->allocate(KIB)));
    gpu->allocate(KIB);
    start_touching(block, true);
    SAY("wait", gpu->wait());
}

/* Says a mask of those that are guarded. */
SCENARIO(allocate_eight)
{
    unsigned mask = 0;
    char *block;

    for (int i = 0; i < 8; i++) {
        block = gpu->allocate(KIB << i);
        EXPECT(query(block + 1).base, block);
        EXPECT(query(block).size, KIB << i);
        EXPECT(query(block).kind, FAULTLINE_KIND_DEVICE);
        EXPECT(query(block).physical_handle, 0);
        OK(gpu->launch(block, true));
        OK(gpu->wait());
        mask |= (unsigned)is_guarded(block) << i;
    }
    SAY("guarded", mask);
    SAY("last", block);
}

/* The argument is the driver's function that fails. */
SCENARIO(allocate_through_a_failure)
{
    gpu->fail_once(argument);
    EXPECT(is_guarded(gpu->allocate(KIB)), false);
    EXPECT(is_guarded(gpu->allocate(KIB)), true);
}

/* The argument is the driver's function that creates physical memory. */
SCENARIO(allocate_on_a_full_device)
{
    fill_the_device(gpu->allocator);
    EXPECT(is_guarded(gpu->allocate(2 * KIB)), false);
    fill_the_device(argument);
    gpu->create(GRANULE);
}

/* The argument is the driver's function whose calls to count. */
SCENARIO(churn_guarded_blocks)
{
    for (size_t i = 0; i < 300; i++) {
        char *block = gpu->allocate(1 + i * 7919 % (3 * MIB));

        EXPECT(is_guarded(block), true);
        OK(i % 2 ? gpu->free(block) : FAULTLINE(free)(block));
    }
    SAY("calls", gpu->calls(argument));
}

SCENARIO(misuse_a_guarded_block)
{
    char *block = gpu->allocate(KIB);

    EXPECT(gpu->free(block + 8) != 0, true);
    OK(gpu->launch(block, true));
    OK(gpu->wait());
    OK(gpu->free(block));
    EXPECT(gpu->free(block) != 0, true);
}
