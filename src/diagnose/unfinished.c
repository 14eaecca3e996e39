#include "diagnose/unfinished.h"

#include "base/hash.h"

/* Unfinished work this close to the ring's oldest entry suggests that there was more before it. */
#define EDGE 64

/* What a wait can cover. Each has a limit: entries that were complete below it are finished. */
enum scope {
    LANE,
    EVENT,
    CONTEXT,
    DEFAULT_QUEUE, /* of a context */
    JOINERS,       /* the queues that take turns with that */
    BEGUN, /* of an unordered lane: it has passed the waits below, whatever work still runs */
    NEXT,  /* of an unordered lane: not 0 if the launch or mark that was seen last has finished */
};

struct limit {
    uint64_t key, below;
    UT_hash_handle hh;
};

struct walk {
    const struct fl_cutoff *cutoff;
    struct limit *limits;
    uint64_t everything; /* the limit of waits whose context is unknown */
    bool failed;
};

static struct limit *find(const struct walk *walk, enum scope scope, uint64_t id)
{
    uint64_t key = fl_mix(fl_mix(0, id), scope);
    struct limit *limit;

    HASH_FIND(hh, walk->limits, &key, sizeof key, limit);
    return limit;
}

static uint64_t limit_of(const struct walk *walk, enum scope scope, uint64_t id)
{
    const struct limit *limit = find(walk, scope, id);

    return limit ? limit->below : 0;
}

static void raise_limit(struct walk *walk, enum scope scope, uint64_t id, uint64_t below)
{
    struct limit *limit = find(walk, scope, id);

    if (!limit && (limit = calloc(1, sizeof *limit))) {
        limit->key = fl_mix(fl_mix(0, id), scope);
        HASH_ADD(hh, walk->limits, key, sizeof limit->key, limit);
        if (!limit->hh.tbl) {
            free(limit);
            limit = NULL;
        }
    }
    if (limit)
        limit->below = fl_max(limit->below, below);
    walk->failed |= !limit;
}

/* Before this entry, the handle meant something else. */
static void forget(struct walk *walk, enum scope scope, uint64_t id, uint64_t number)
{
    struct limit *limit = find(walk, scope, id);

    if (limit && limit->below > number)
        limit->below = 0;
}

static uint64_t queue_limit(const struct walk *walk, const struct fl_work *work)
{
    const struct fl_cutoff *cutoff = walk->cutoff;
    uint64_t below = fl_max(walk->everything, limit_of(walk, LANE, work->lane));

    if (fl_same_device(work->device, cutoff->waited_on) &&
        (cutoff->waited_for_all || (work->queue && work->queue == cutoff->waited_for_queue)))
        return UINT64_MAX;
    below = fl_max(below, limit_of(walk, CONTEXT, work->context));
    if (work->queue_flags & FL_QUEUE_DEFAULT)
        below = fl_max(below, limit_of(walk, DEFAULT_QUEUE, work->context));
    if (work->queue_flags & FL_QUEUE_JOINS)
        below = fl_max(below, limit_of(walk, JOINERS, work->context));
    return below;
}

/* A place in a queue was reached, so what the queue had to wait for before it has finished. */
static void reach(struct walk *walk, const struct fl_work *work, uint64_t place)
{
    raise_limit(walk, LANE, work->lane, place);
    if (work->queue_flags & FL_QUEUE_DEFAULT)
        raise_limit(walk, JOINERS, work->context, place);
    if ((work->queue_flags & FL_QUEUE_JOINS) && work->type != FL_WORK_WAIT_QUEUE)
        raise_limit(walk, DEFAULT_QUEUE, work->context, place);
}

/* Earlier signals of the event were replaced by this one, so no later wait concerns them. */
static bool take_signal(struct walk *walk, const struct fl_work *work)
{
    bool awaited = work->event && work->number < limit_of(walk, EVENT, work->event);

    if (awaited)
        forget(walk, EVENT, work->event, work->number);
    return awaited;
}

/* On an unordered queue, a command that has finished vouches only for what it had to wait for. */
static void pass(struct walk *walk, const struct fl_work *work, bool finished)
{
    forget(walk, NEXT, work->lane, 0);
    if (finished) {
        raise_limit(walk, NEXT, work->lane, work->number);
        raise_limit(walk, BEGUN, work->lane, work->number);
    }
}

static bool is_finished(struct walk *walk, const struct fl_work *launch)
{
    uint64_t returned =
        launch->flags & FL_WORK_OPEN ? UINT64_MAX - 1 : launch->number + launch->overlap;
    bool finished = take_signal(walk, launch) || returned < queue_limit(walk, launch);

    if (launch->queue_flags & FL_QUEUE_UNORDERED)
        pass(walk, launch, finished);
    else if (finished)
        reach(walk, launch, launch->number);
    return finished;
}

static void follow(struct walk *walk, const struct fl_work *work)
{
    uint64_t began = work->number - fl_min(work->overlap, work->number);

    switch (work->type) {
    case FL_WORK_WAIT_QUEUE:
        reach(walk, work, began);
        break;
    case FL_WORK_CALLBACK:
        if (walk->cutoff->trusts_callbacks)
            reach(walk, work, began);
        break;
    case FL_WORK_WAIT_ALL:
        if (work->context)
            raise_limit(walk, CONTEXT, work->context, began);
        else
            walk->everything = fl_max(walk->everything, began);
        break;
    case FL_WORK_WAIT_EVENT:
        raise_limit(walk, EVENT, work->event, began);
        break;
    case FL_WORK_SIGNAL:
        if (take_signal(walk, work) || work->number < queue_limit(walk, work))
            reach(walk, work, began);
        break;
    case FL_WORK_MARK:
        pass(walk, work, take_signal(walk, work));
        break;
    case FL_WORK_NEED:
        if (work->number < fl_max(queue_limit(walk, work), limit_of(walk, NEXT, work->lane)))
            raise_limit(walk, EVENT, work->event, began);
        break;
    case FL_WORK_AWAIT:
        if (work->number < fl_max(queue_limit(walk, work), limit_of(walk, BEGUN, work->lane))) {
            raise_limit(walk, EVENT, work->event, began);
            if (!(work->queue_flags & FL_QUEUE_UNORDERED))
                reach(walk, work, began);
        }
        break;
    case FL_WORK_NEW_QUEUE:
        forget(walk, LANE, work->lane, 0);
        forget(walk, BEGUN, work->lane, 0);
        break;
    case FL_WORK_NEW_EVENT:
        forget(walk, EVENT, work->event, 0);
        break;
    default:
        break;
    }
}

static uint64_t last_wait_all(const struct fl_record *record, uint64_t context)
{
    struct fl_cursor cursor = fl_record_list(record, FL_LIST_QUEUES);
    uint64_t last = 0;

    for (const struct fl_queue *queue; (queue = fl_cursor_next(&cursor));)
        if (queue->context == context)
            last = fl_max(last, FL_LOAD(queue->last_wait_all));
    return last;
}

static bool concerns(const struct fl_cutoff *cutoff, unsigned platform, int device)
{
    return (!cutoff->platform || platform == cutoff->platform) &&
           fl_same_device(device, cutoff->device);
}

/* A queue with a launch that has left the ring, and that no wait has covered. */
static bool has_forgotten_queue(const struct fl_record *record, const struct walk *walk,
                                uint64_t first)
{
    struct fl_cursor cursor = fl_record_list(record, FL_LIST_QUEUES);

    for (const struct fl_queue *queue; (queue = fl_cursor_next(&cursor));) {
        uint64_t launch = FL_LOAD(queue->last_launch);
        struct fl_work work = {.lane =
                                   (uint64_t)((const char *)queue - (const char *)record->header),
                               .queue = queue->handle,
                               .context = queue->context,
                               .queue_flags = queue->flags,
                               .device = queue->device};

        if (FL_LOAD(queue->first_launch) <= first && launch > FL_LOAD(queue->last_wait) &&
            concerns(walk->cutoff, queue->platform, queue->device) && !queue_limit(walk, &work) &&
            launch > last_wait_all(record, queue->context))
            return true;
    }
    return false;
}

bool fl_unfinished_each(const struct fl_record *record, const struct fl_cutoff *cutoff,
                        bool (*visit)(const struct fl_work *work, void *data), void *data)
{
    uint64_t first = fl_record_first_work(record);
    struct walk walk = {.cutoff = cutoff};
    struct limit *limit, *next;
    bool dropped = false;
    struct fl_work work;

    if (cutoff->end_of)
        reach(&walk, cutoff->end_of, UINT64_MAX);
    for (uint64_t number = fl_record_work_end(record); number-- > fl_max(first, cutoff->oldest);) {
        if (!fl_record_work(record, number, &work) || work.site.time > cutoff->time ||
            (work.platform && !concerns(cutoff, work.platform, FAULTLINE_NO_DEVICE)))
            continue;
        if (!fl_work_is_launch(work.type)) {
            follow(&walk, &work);
        } else if (fl_work_may_have_run(&work) && !is_finished(&walk, &work) &&
                   concerns(cutoff, work.platform, work.device)) {
            dropped |= first && number < first + EDGE;
            if (!visit(&work, data))
                break;
        }
    }
    dropped = dropped || walk.failed ||
              (first > cutoff->oldest && has_forgotten_queue(record, &walk, first));
    limit = walk.limits;
    HASH_CLEAR(hh, walk.limits);
    for (; limit; limit = next) {
        next = limit->hh.next;
        free(limit);
    }
    return dropped;
}
