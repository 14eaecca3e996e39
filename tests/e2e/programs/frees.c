/* Frees that are wrong on either platform. */
#include "scenario.h"

SCENARIO(free_twice)
{
    char *block = gpu->allocate(MIB); /* allocates */

    SAY("address", block);
    OK(gpu->free(block));            /* first */
    SAY("result", gpu->free(block)); /* second */
}

SCENARIO(free_again_and_again)
{
    char *block = gpu->allocate(MIB);

    OK(gpu->free(block));
    for (volatile int i = 0; i < 5; i++)  /* unrolled, it would be five call sites */
        SAY("result", gpu->free(block));  /* in the loop */
    SAY("last-result", gpu->free(block)); /* after it */
}

SCENARIO(free_inside)
{
    char *block = gpu->allocate(strcmp(argument, "small") == 0 ? 256 : MIB); /* first */

    SAY("result", gpu->free(block + 64)); /* second */
    SAY("is-live", query(block).base == block);
}

SCENARIO(free_a_mapping)
{
    char *base = map_new(gpu->reserve(GRANULE), GRANULE); /* first */

    SAY("result", gpu->free(base)); /* second */
    EXPECT(query(base).kind, FAULTLINE_KIND_MAPPING);
}

SCENARIO(free_a_reused_address)
{
    char *block = gpu->allocate(MIB);

    OK(gpu->free(block));
    EXPECT(gpu->allocate(MIB), block);
    OK(gpu->free(block));
}
