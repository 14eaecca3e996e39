/* Both platforms in one process. VENDOR's is the one that comes second. */
#include "on-cuda.h"
#include "on-ze.h"

#define START ((char *)0x500000000000)

static const struct gpu *open_the_other(void)
{
    const struct gpu *other = gpu == &cuda ? &ze : &cuda;

    other->open();
    return other;
}

/* The driver offers as many taken addresses in a row as the argument says. */
SCENARIO(collide)
{
    const struct gpu *other = open_the_other();
    size_t offers = strtoul(argument, NULL, 10);

    other->place(START);
    EXPECT(other->allocate(offers * GRANULE), START); /* first */
    for (size_t i = 0; i < offers; i++)
        gpu->place(START + i * GRANULE);

    char *block = gpu->allocate(GRANULE); /* second */
    SAY("overlaps", block >= START && block < START + offers * GRANULE);
    SAY("allocations", gpu->calls(gpu->allocator));
    SAY("frees", gpu->calls(gpu->freer));

    OK(gpu->free(block));
    EXPECT(query(START).platform, other->platform);
    OK(other->free(START));
    EXPECT(query(START).size + query(block).size, 0);
}

SCENARIO(collide_with_a_reservation)
{
    const struct gpu *other = open_the_other();

    other->place(START);
    EXPECT(other->reserve(4 * GRANULE), START);
    gpu->place(START + GRANULE);
    EXPECT(gpu->allocate(GRANULE) == START + GRANULE, false);
    gpu->place(START + GRANULE);
    EXPECT(gpu->reserve(GRANULE) == START + GRANULE, false);
}

SCENARIO(register_with_both)
{
    static char own[10000];

    open_the_other();
    OK(CU(cuMemHostRegister, own, sizeof own, 0));
    OK(ZEX(zexDriverImportExternalPointer, ze_driver, own, sizeof own));
    EXPECT(query(own).kind, FAULTLINE_KIND_REGISTERED);
    OK(CU(cuMemHostUnregister, own));
    EXPECT(query(own).platform, ze.platform);
    OK(ZEX(zexDriverReleaseImportedPointer, ze_driver, own));
    EXPECT(query(own).base, NULL);
}

SCENARIO(register_the_others_host_memory)
{
    open_the_other();

    char *block = ze_allocate_host(ze_context, MIB);
    OK(CU(cuMemHostRegister, block, MIB, 0));
    EXPECT(query(block).kind, FAULTLINE_KIND_HOST);
    OK(CU(cuMemHostUnregister, block));
    OK(FAULTLINE(free)(block));
    EXPECT(ze.calls(ze.freer), 1);
}

SCENARIO(free_on_the_wrong_platform)
{
    const struct gpu *other = open_the_other();
    char *block = other->allocate(MIB); /* first */

    SAY("result", gpu->free(block)); /* second */
    OK(FAULTLINE(free)(block));
    EXPECT(other->calls(other->freer), 1);
}

SCENARIO(read_the_others_memory)
{
    touch(open_the_other()->allocate(MIB), false); /* allocates */
}
