/* The range map against its peers. Run it with the layer preloaded, on the null driver.
 * Usage: maps lookup|readers|churn RANGES
 */
#include "peers.h"
#include "track/lock.h"
#include "track/range_map.h"

#include <cuda.h>
#include <pthread.h>

#define MAX_PEERS 5
#define ROUNDS 15
#define LOOKUPS 100000
#define CHANGES 20000

static struct block *blocks;
static struct probe *probes;
static size_t block_count;

static void layer_insert(struct block *block)
{
    CUdeviceptr address = block->base;

    REQUIRE(cuMemAlloc(&address, block->size) == CUDA_SUCCESS);
}

static int layer_holds(const struct probe *probe)
{
    return queried_base(probe->address) == probe->base;
}

/* The map alone. A change takes the layer's lock, and a lookup takes none, like UCX's. */
static struct fl_range_map map;

static void map_insert(struct block *block)
{
    fl_track_lock();
    REQUIRE(fl_range_map_insert(&map, block->base, block->base + block->size - 1,
                                (uint32_t)(block - blocks) + 1) == 0);
    fl_track_unlock();
}

static void map_remove(struct block *block)
{
    fl_track_lock();
    fl_range_map_remove(&map, block->base, block->base + block->size - 1);
    fl_track_unlock();
}

static int map_holds(const struct probe *probe)
{
    uint32_t value = fl_range_map_find(&map, probe->address);

    return value && blocks[value - 1].base == probe->base;
}

static const struct peer layer = {"faultline_query", NULL, layer_insert, NULL, layer_holds};
static const struct peer bare_map = {"the map alone", NULL, map_insert, map_remove, map_holds};

static void look_up(void *data, size_t count)
{
    static size_t taken;
    const struct peer *peer = data;

    for (size_t at = FL_ADD(taken, count); count--; at++)
        REQUIRE(peer->holds(&probes[at % PROBES]));
}

static bool stopping;

static void *keep_looking(void *peer)
{
    while (!FL_LOAD(stopping))
        look_up(peer, 1000);
    return NULL;
}

static void look_up_in_company(void *peer, size_t count)
{
    pthread_t other;

    stopping = false;
    REQUIRE(pthread_create(&other, NULL, keep_looking, peer) == 0);
    look_up(peer, count);
    FL_STORE(stopping, true);
    pthread_join(other, NULL);
}

static void churn(void *data, size_t count)
{
    static uint64_t seed = 3;
    const struct peer *peer = data;

    while (count--) {
        struct block *block = &blocks[random_below(&seed, block_count)];

        peer->remove(block);
        peer->insert(block);
    }
}

static const struct event {
    const char *name;
    void (*run)(void *peer, size_t count);
    size_t operations;
    const struct peer *peers[MAX_PEERS];
} events[] = {
    {"lookup", look_up, LOOKUPS, {&layer, &bare_map, &peer_umf, &peer_ucx, &peer_tsearch}},
    {"readers", look_up_in_company, LOOKUPS, {&layer, &peer_umf}},
    {"churn", churn, CHANGES, {&bare_map, &peer_umf, &peer_ucx, &peer_tsearch}},
};

static void hold(const struct event *event)
{
    struct contestant contestants[MAX_PEERS];
    size_t count = 0;

    for (size_t i = 0; i < MAX_PEERS && event->peers[i]; i++) {
        const struct peer *peer = event->peers[i];

        if (!peer->insert)
            continue;
        if (peer->start)
            peer->start();
        for (size_t block = 0; block < block_count; block++)
            peer->insert(&blocks[block]);
        contestants[count++] = (struct contestant){peer->name, event->run, (void *)peer};
    }
    race(event->name, contestants, count, ROUNDS, event->operations);
    for (size_t i = 0; i < count; i++)
        look_up(contestants[i].data, LOOKUPS);
}

int main(int argc, char **argv)
{
    need_layer();
    for (const struct event *event = events; argc == 3 && event < events + COUNT(events); event++) {
        if (strcmp(argv[1], event->name) == 0) {
            block_count = parse_count(argv[2]);
            blocks = lay_out(block_count);
            probes = aim_at(blocks, block_count);
            hold(event);
            return 0;
        }
    }
    errx(2, "usage: maps lookup|readers|churn RANGES");
}
