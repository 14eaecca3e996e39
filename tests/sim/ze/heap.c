/* Hands out addresses, and the bytes behind them. Sizes round up to a power of two, and the slot
 * that was freed last is the next one taken. */
#include "sim.h"

#include <sys/mman.h>
#include <utlist.h>

#define SMALLEST_SHIFT 6
#define LARGEST_SHIFT 46

struct free_slot {
    struct sim_slot slot;
    struct free_slot *next;
};

struct sim_bin {
    struct free_slot *freed;
    struct sim_store *slab; /* the newest, whose first `used` bytes have been handed out */
    uint64_t used;
};

static struct sim_bin bins[SIM_ZE_RESERVATION + 1][LARGEST_SHIFT + 1];
static struct sim_store *stores; /* kept until the process ends */
static struct free_slot *chosen; /* by sim_ze_next_address */

static char *map_bytes(uint64_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    return bytes == MAP_FAILED ? NULL : bytes;
}

char *sim_store_bytes(struct sim_store *store)
{
    if (!store->bytes)
        store->bytes = map_bytes(store->size);
    if (!store->bytes)
        sim_die("out of memory", "mmap");
    return store->bytes;
}

void sim_store_release(struct sim_store *store)
{
    if (store->bytes)
        munmap(store->bytes, store->size);
    store->bytes = NULL;
}

static struct sim_store *new_store(uint64_t base, uint64_t size)
{
    struct sim_store *store = sim_new(sizeof *store);

    *store = (struct sim_store){.base = base, .size = size};
    LL_PREPEND(stores, store);
    return store;
}

static struct sim_store *grow_host(uint64_t size)
{
    char *bytes = map_bytes(size + SIM_SLAB);

    if (!bytes)
        return NULL;
    bytes += -(uintptr_t)bytes % SIM_SLAB;

    struct sim_store *store = new_store((uintptr_t)bytes, size);
    store->bytes = bytes;
    return store;
}

/* Device addresses go down from where NEO's start, as far as their top bit stays set. */
static struct sim_store *grow_device(uint64_t size)
{
    static uint64_t used;
    uint64_t top = sim_options.narrow_addresses ? 0xffffd556aa800000 : 0xff01000000000000;
    uint64_t bottom = sim_options.narrow_addresses ? 0xffff800000000000 : 0xff00000000000000;

    if (size > top - bottom - used)
        return NULL;
    used += size;
    return new_store(top - used, size);
}

static bool take_first(struct free_slot **list, struct sim_slot *slot)
{
    struct free_slot *first = *list;

    if (!first)
        return false;
    *slot = first->slot;
    *list = first->next;
    free(first);
    return true;
}

bool sim_heap_take(enum sim_ze_kind kind, uint64_t size, struct sim_slot *slot)
{
    int shift = SMALLEST_SHIFT;

    if (size > (uint64_t)1 << LARGEST_SHIFT)
        return false;
    if (take_first(&chosen, slot)) {
        slot->store = new_store(slot->address & -SIM_PAGE, size + 2 * SIM_PAGE);
        return true;
    }
    while ((uint64_t)1 << shift < size)
        shift++;
    size = (uint64_t)1 << shift;

    struct sim_bin *bin = &bins[kind][shift];
    if (take_first(&bin->freed, slot))
        return true;
    if (!bin->slab || bin->used == bin->slab->size) {
        uint64_t more = size > SIM_SLAB ? size : SIM_SLAB;

        bin->slab =
            kind == SIM_ZE_HOST || kind == SIM_ZE_SHARED ? grow_host(more) : grow_device(more);
        bin->used = 0;
        if (!bin->slab)
            return false;
    }
    *slot = (struct sim_slot){bin->slab->base + bin->used, bin->slab, bin};
    bin->used += size;
    return true;
}

void sim_heap_give(const struct sim_slot *slot)
{
    if (!slot->bin)
        return;
    if (slot->store->size > SIM_SLAB && slot->store->bytes)
        madvise(slot->store->bytes, slot->store->size, MADV_DONTNEED);

    struct free_slot *freed = sim_new(sizeof *freed);
    freed->slot = *slot;
    LL_PREPEND(slot->bin->freed, freed);
}

void sim_ze_next_address(uint64_t address)
{
    struct free_slot *next = sim_new(sizeof *next);

    next->slot.address = address;
    sim_lock();
    LL_APPEND(chosen, next);
    sim_unlock();
}

void sim_ze_unmap_all(void)
{
    sim_lock();
    for (struct sim_store *store = stores; store; store = store->next)
        sim_store_release(store);
    sim_unlock();
}
