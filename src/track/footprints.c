#include "track/footprints.h"

#include "track/order.h"

/* An allocator's smallest segment is 2 MiB, and serves one stream. */
#define PAGE_SHIFT 21
#define PAGES 8192
#define QUEUES 8

/* Pages whose numbers differ by a multiple of PAGES share a bit. */
struct pages {
    uint64_t bits[PAGES / 64];
};

struct footprint {
    struct fl_point latest; /* whatever follows it also follows the launches before it */
    struct pages pages;
};

static struct {
    fl_ref selected;
    struct pages foreign; /* what the selected queue has to keep clear of */
    struct pages evicted; /* of queues that lost their place with work unfinished */
    struct footprint of[QUEUES];
} footprints FL_PER_PROCESS;

#define EACH_FOOTPRINT(footprint)                                                         \
    for (struct footprint *footprint = footprints.of; footprint < footprints.of + QUEUES; \
         footprint++)

#define EACH_PAGE(page, address, size)                                                    \
    for (uint64_t page = (address) >> PAGE_SHIFT,                                         \
                  last = fl_min(fl_last_byte(address, size) >> PAGE_SHIFT, page + PAGES); \
         page <= last; page++)

static void merge(struct pages *to, const struct pages *from)
{
    for (size_t i = 0; i < FL_COUNT(to->bits); i++)
        to->bits[i] |= from->bits[i];
}

static bool is_idle(const struct footprint *footprint)
{
    return !footprint->latest.scope || fl_point_is_finished(footprint->latest);
}

static struct footprint *footprint_of(const struct fl_scope *scope)
{
    struct footprint *oldest = footprints.of;

    EACH_FOOTPRINT (footprint)
        if (footprint->latest.scope == scope)
            return footprint;
    EACH_FOOTPRINT (footprint) {
        if (is_idle(footprint))
            return footprint;
        if (footprint->latest.returned < oldest->latest.returned)
            oldest = footprint;
    }
    merge(&footprints.evicted, &oldest->pages);
    oldest->latest.scope = NULL;
    return oldest;
}

void fl_footprints_add(struct fl_point launch, const struct fl_accesses *accesses)
{
    struct footprint *own = footprint_of(launch.scope);

    if (is_idle(own))
        own->pages = (struct pages){0};
    own->latest = (struct fl_point){launch.scope, fl_max(launch.returned, own->latest.returned)};
    for (size_t i = 0; i < accesses->count; i++)
        EACH_PAGE (page, accesses->items[i].use.address, accesses->items[i].use.size)
            own->pages.bits[page % PAGES / 64] |= UINT64_C(1) << page % 64;
}

/* Later waits only add order, so the answer stays safe until another queue launches. */
void fl_footprints_select(fl_ref queue)
{
    footprints.selected = fl_queue_is_in_order(queue) ? queue : 0;
    if (!footprints.selected)
        return;
    footprints.foreign = footprints.evicted;
    EACH_FOOTPRINT (footprint)
        if (!is_idle(footprint) && !fl_order_may_be_before(footprint->latest, queue, 0))
            merge(&footprints.foreign, &footprint->pages);
}

FL_HOT bool fl_footprints_is_selected(fl_ref queue)
{
    return queue && queue == footprints.selected;
}

FL_HOT bool fl_footprints_are_clear_of(uint64_t address, uint64_t size)
{
    EACH_PAGE (page, address, size)
        if (footprints.foreign.bits[page % PAGES / 64] >> page % 64 & 1)
            return false;
    return true;
}
