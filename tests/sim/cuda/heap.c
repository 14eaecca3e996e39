/* Addresses are given out lowest first, so a freed one returns at once. Device addresses are
 * inaccessible to the host, as on a GPU; their bytes live elsewhere, and only once touched. */
#include "sim.h"

#include <sys/mman.h>
#include <uthash.h>

#define PLACEMENTS 64

struct heap {
    uint64_t unit, growth;
    int protection;
    struct span *unused;
};

struct granule {
    uint64_t number;
    int packed_for;
    char *bytes;
    UT_hash_handle hh;
};

static struct heap large = {GRANULE, 16ULL << 30, PROT_NONE, NULL};
static struct heap host = {PACKING, 256ULL << 20, PROT_READ | PROT_WRITE, NULL};
static struct heap packed[DEVICES] = {{.unit = PACKING}, {.unit = PACKING}};
static struct granule *granules;
static uint64_t placements[PLACEMENTS];
static unsigned long placements_added, placements_used;

static struct granule *granule_find(uint64_t address)
{
    uint64_t number = address / GRANULE;
    struct granule *granule;

    HASH_FIND(hh, granules, &number, sizeof number, granule);
    return granule;
}

static struct granule *granule_get(uint64_t address)
{
    struct granule *granule = granule_find(address);

    if (!granule) {
        granule = sim_new(sizeof *granule);
        granule->number = address / GRANULE;
        granule->packed_for = -1;
        HASH_ADD(hh, granules, number, sizeof granule->number, granule);
    }
    return granule;
}

int granule_packed_for(uint64_t address)
{
    const struct granule *granule = granule_find(address);

    return granule ? granule->packed_for : -1;
}

char *granule_bytes(uint64_t address)
{
    struct granule *granule = granule_get(address);

    if (!granule->bytes)
        granule->bytes = sim_new(GRANULE);
    return granule->bytes + address % GRANULE;
}

struct heap *heap_for(enum sim_cuda_kind kind, int device, uint64_t size)
{
    if (is_host_kind(kind))
        return &host;
    if ((kind == SIM_CUDA_DEVICE || kind == SIM_CUDA_POOL) && size <= GRANULE / 2)
        return &packed[device];
    return &large;
}

uint64_t heap_footprint(const struct heap *heap, uint64_t size)
{
    return heap ? round_up(size, heap->unit) : size;
}

static void add_unused(struct heap *heap, uint64_t base, uint64_t end)
{
    if (base == end)
        return;

    struct span *span = sim_new(sizeof *span);
    span->base = base;
    span->size = end - base;
    spans_insert(&heap->unused, span);
}

/* Removes the unused span that holds the address, and widens [*base, *end) to cover it. */
static void absorb(struct heap *heap, uint64_t address, uint64_t *base, uint64_t *end)
{
    struct span *span = spans_overlap(heap->unused, address, 1);

    if (!span)
        return;
    *base = span->base < *base ? span->base : *base;
    *end = span_end(span) > *end ? span_end(span) : *end;
    spans_remove(&heap->unused, span);
    free(span);
}

void heap_give(struct heap *heap, uint64_t base, uint64_t size)
{
    uint64_t end = base + heap_footprint(heap, size);

    absorb(heap, base - 1, &base, &end);
    absorb(heap, end, &base, &end);
    add_unused(heap, base, end);
}

static bool grow(struct heap *heap, uint64_t size)
{
    if (!heap->growth) { /* small blocks share granules */
        uint64_t base = heap_take(&large, GRANULE, 0, 0);

        if (base) {
            granule_get(base)->packed_for = (int)(heap - packed);
            heap_give(heap, base, GRANULE);
        }
        return base;
    }

    size = round_up(size, heap->growth);
    /* With a margin, so that a stray access beside a block never meets the program's own memory. */
    uint64_t margin = 32 * GRANULE;
    char *region = mmap(NULL, size + 2 * margin, heap->protection,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (region == MAP_FAILED)
        return false;
    heap_give(heap, round_up((uintptr_t)region + margin, GRANULE), size);
    return true;
}

/* Returns 0 if the address space is used up. */
uint64_t heap_take(struct heap *heap, uint64_t size, uint64_t alignment, uint64_t hint)
{
    const struct span *span = hint ? spans_overlap(heap->unused, hint, 1) : NULL;
    uint64_t taken = hint;

    if (size >> 56 || alignment >> 56)
        return 0;
    size = heap_footprint(heap, size);
    alignment = alignment > heap->unit ? alignment : heap->unit;
    if (!span || hint % alignment || span_end(span) - hint < size) {
        uint64_t room = size + alignment - heap->unit;

        while (!(span = spans_first_fit(heap->unused, room)))
            if (!grow(heap, room))
                return 0;
        taken = round_up(span->base, alignment);
    }

    uint64_t base = taken, end = taken + size;
    absorb(heap, taken, &base, &end);
    add_unused(heap, base, taken);
    add_unused(heap, taken + size, end);
    return taken;
}

uint64_t heap_placement(void)
{
    return placements_used < placements_added ? placements[placements_used++ % PLACEMENTS] : 0;
}

void sim_cuda_place(uint64_t address)
{
    sim_lock();
    if (placements_added - placements_used == PLACEMENTS)
        abort();
    placements[placements_added++ % PLACEMENTS] = address;
    sim_unlock();
}
