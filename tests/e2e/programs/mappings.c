/* Maps and unmaps, right and wrong. */
#include "scenario.h"

#include <pthread.h>

#define G GRANULE
#define RACERS 8

static int map(char *base, size_t size)
{
    return gpu->map(base, size, gpu->create(size));
}

SCENARIO(map_twice)
{
    char *base = map_new(gpu->reserve(G), G); /* first */

    SAY("address", base);
    SAY("result", map(base, G)); /* second */
    EXPECT(query(base).access, FAULTLINE_ACCESS_READ_WRITE);
}

SCENARIO(map_over)
{
    char *base = map_new(gpu->reserve(16 * G) + 4 * G, 4 * G);

    SAY("same", map(base, 4 * G));
    SAY("head", map(base - G, 2 * G));
    SAY("tail", map(base + 3 * G, 2 * G));
    SAY("inside", map(base + G, G));
    SAY("enclosing", map(base - G, 6 * G));
    SAY("before", map(base - 2 * G, G));
    SAY("after", map(base + 5 * G, G));
    SAY("driver-maps", gpu->calls(gpu->mapper));
}

SCENARIO(map_over_with_another_defect)
{
    char *base = map_new(gpu->reserve(4 * G), 4 * G);

    SAY("misaligned", map(base + 4 * KIB, G));
    SAY("empty", gpu->map(base, 0, gpu->create(G)));
    SAY("odd-size", gpu->map(base, G + 1, gpu->create(2 * G)));
    SAY("no-handle", gpu->map(base, G, 0));
    SAY("past-the-handle", gpu->map(base, 2 * G, gpu->create(G)));
}

SCENARIO(map_over_an_allocation)
{
    SAY("result", map(gpu->allocate(G), G));
}

SCENARIO(map_after_a_missed_unmap)
{
    char *base = map_new(gpu->reserve(2 * G), 2 * G);
    uint64_t physical = gpu->create(G);

    gpu->drop(base);
    OK(gpu->map(base + G, G, physical));
    EXPECT(query(base + G).physical_handle, physical);
    EXPECT(query(base).kind, FAULTLINE_KIND_RESERVATION);
}

SCENARIO(map_after_a_failed_unmap)
{
    char *base = map_new(gpu->reserve(G), G); /* first */

    gpu->fail_once(gpu->unmapper);
    SAY("unmap", gpu->unmap(base, G)); /* fails */
    SAY("result", map(base, G));       /* second */
}

struct racer {
    pthread_t thread;
    char *base;
    uint64_t physical;
    int result;
};

static pthread_barrier_t start_line;

static void *run_racer(void *data)
{
    struct racer *racer = data;

    pthread_barrier_wait(&start_line);
    racer->result = gpu->map(racer->base, 2 * G, racer->physical);
    return NULL;
}

/* Half of them start a granule later, which Intel's driver would let through. */
SCENARIO(race_to_map)
{
    char *base = gpu->reserve(3 * G);
    struct racer racers[RACERS];

    OK(pthread_barrier_init(&start_line, NULL, RACERS));
    if (strcmp(argument, "first-fails") == 0)
        gpu->fail_once(gpu->mapper);
    for (size_t i = 0; i < RACERS; i++) {
        racers[i] = (struct racer){.base = base + i % 2 * G, .physical = gpu->create(2 * G)};
        OK(pthread_create(&racers[i].thread, NULL, run_racer, &racers[i]));
    }
    for (size_t i = 0; i < RACERS; i++) {
        OK(pthread_join(racers[i].thread, NULL));
        SAY("result", racers[i].result);
        if (racers[i].result == 0)
            EXPECT(query(base + G).physical_handle, racers[i].physical);
    }
}

SCENARIO(unmap_several)
{
    char *base = gpu->reserve(4 * G);

    map_new(base, G);
    map_new(base + 2 * G, 2 * G);
    OK(gpu->unmap(base, 4 * G));
    EXPECT(query(base).kind, FAULTLINE_KIND_RESERVATION);
    SAY("second-is-mapped", query(base + 2 * G).kind == FAULTLINE_KIND_MAPPING);
    SAY("remap", map(base + 2 * G, 2 * G));
}

SCENARIO(unmap_half)
{
    char *base = map_new(gpu->reserve(2 * G), 2 * G); /* first */

    SAY("result", gpu->unmap(base, G)); /* second */
    SAY("is-mapped", query(base + G).kind == FAULTLINE_KIND_MAPPING);
}

SCENARIO(unmap_twice)
{
    char *base = map_new(gpu->reserve(G), G);

    OK(gpu->unmap(base, G));            /* first */
    SAY("result", gpu->unmap(base, G)); /* second */
}

SCENARIO(map_past_the_reservation)
{
    char *base = gpu->reserve(2 * G); /* first */

    SAY("result", map(base + G, 2 * G)); /* second */
}

SCENARIO(unreserve_while_mapped)
{
    char *base = map_new(gpu->reserve(G), G); /* first */

    SAY("result", gpu->unreserve(base, G)); /* second */
}

SCENARIO(map_one_handle_twice)
{
    char *base = gpu->reserve(2 * G);
    uint64_t physical = gpu->create(G);

    OK(gpu->map(base, G, physical));
    OK(gpu->map(base + G, G, physical));
    OK(gpu->set_access(base, 2 * G, FAULTLINE_ACCESS_READ));
    OK(gpu->unmap(base, G));
    EXPECT(query(base + G).physical_handle, physical);
    EXPECT(query(base + G).access, FAULTLINE_ACCESS_READ);
}
