#include "track/settled.h"

#include "process/lock.h"
#include "writer/writer.h"

#define SIGNALS 256
#define MAX_LINKS 64

/* The work on a queue among the ring's first so many entries. */
struct place {
    struct fl_queue *queue;
    uint64_t entries;
};

/* Under FL_LOCK_SETTLED. */
static struct {
    struct signal {
        uint64_t event;
        struct place place;
    } signals[SIGNALS]; /* by a hash of the event; the latest wins */

    /* One queue has awaited another's event, so the leader has finished once the follower has. */
    struct link {
        struct place leader, follower;
    } links[MAX_LINKS];
    size_t link_count;
} known FL_PER_PROCESS;

static bool is_settled(struct place place)
{
    return place.entries <= FL_LOAD(place.queue->last_wait);
}

static void raise_to(struct place place)
{
    if (!is_settled(place))
        FL_STORE(place.queue->last_wait, place.entries);
}

static void settle(struct place place)
{
    raise_to(place);
    for (size_t i = 0; i < known.link_count;) {
        struct link *link = &known.links[i++];

        if (is_settled(link->follower) || is_settled(link->leader)) {
            raise_to(link->leader);
            *link = known.links[--known.link_count];
            i = 0; /* that leader may have followed another */
        }
    }
}

/* A pair of queues keeps only its latest link. */
static void add_link(struct place leader, struct place follower)
{
    size_t i = 0;

    while (i < known.link_count && (known.links[i].leader.queue != leader.queue ||
                                    known.links[i].follower.queue != follower.queue))
        i++;
    if (i == MAX_LINKS || leader.queue == follower.queue || is_settled(leader))
        return;
    known.links[i] = (struct link){leader, follower};
    known.link_count += i == known.link_count;
}

void fl_settled_order(const struct fl_stored_work *work, uint64_t entries)
{
    struct place here = {work->queue ? fl_at(work->queue) : NULL, entries};
    struct signal *signal = &known.signals[fl_mix(0, work->event) % SIGNALS];
    bool signalled;

    fl_lock(FL_LOCK_SETTLED);
    signalled =
        signal->place.queue && signal->event == work->event && signal->place.entries < entries;
    switch (work->type) {
    case FL_WORK_WAIT_ALL:
    case FL_WORK_WAIT_QUEUE:
    case FL_WORK_NEW_QUEUE: /* nothing can wait for the old one any more */
        if (here.queue && work->type == FL_WORK_WAIT_ALL)
            FL_STORE(here.queue->last_wait_all, entries);
        if (here.queue)
            settle(here);
        break;
    case FL_WORK_SIGNAL:
        *signal = (struct signal){work->event, here};
        break;
    case FL_WORK_WAIT_EVENT:
        if (signalled)
            settle(signal->place);
        break;
    case FL_WORK_AWAIT:
        if (signalled && here.queue)
            add_link(signal->place, (struct place){here.queue, entries + 1});
        break;
    case FL_WORK_NEW_EVENT:
        if (signalled)
            signal->place.queue = NULL;
        break;
    default:
        break;
    }
    fl_unlock(FL_LOCK_SETTLED);
}
