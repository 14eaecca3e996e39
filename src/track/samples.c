#include "track/samples.h"

#include "base/hash.h"
#include "process/process.h"
#include "track/lock.h"
#include "track/readback.h"
#include "writer/writer.h"

#include <unistd.h>
#include <utlist.h>

#define MAX_ROLES 262144
#define RING 4096
#define FIRST_LAUNCHES 4
#define SPACING 8 /* of the later samples, each of which costs as much as ten launches */
#define PATIENCE UINT64_C(2000000000)

enum {
    HEAD = 1,
    MIDDLE = 2,
    BOTH = HEAD | MIDDLE
};

struct fl_role {
    uint64_t key;
    struct fl_role *follower; /* the one that was last needed after it */
    uint64_t launches, due;   /* the latter is the number of the next one to sample */
    uint64_t first_sample;
    uint8_t ever, always; /* the windows that its samples have seen change */
    bool ever_both;
    UT_hash_handle hh;
};

struct bytes {
    char before[2][FL_SAMPLE_WINDOW], after[2][FL_SAMPLE_WINDOW];
};

enum state {
    FREE,
    PLANNED,
    SENT,
    FAILED
};

struct sample {
    struct sample *prev, *next;
    uint64_t ticket;
    uint64_t rival; /* the sample of a launch that may run meanwhile, at the same address */
    struct fl_role *role;
    struct bytes *bytes; /* NULL if it could not be taken */
    uint64_t addresses[2];
    uint8_t sizes[2];
    uint8_t blind;  /* the windows that other work may change */
    uint8_t shared; /* those in which the rival saw the same change */
    uint8_t state;
};

static struct {
    struct fl_role *roles, *last_needed[2];
    struct sample *ring;
    struct sample *pending; /* a list, oldest first */
    size_t pending_count;
    uint64_t latest; /* ticket */
} samples FL_PER_PROCESS;

static struct fl_role *find_role(uint64_t key)
{
    struct fl_role *role;

    HASH_FIND(hh, samples.roles, &key, sizeof key, role);
    if (role || HASH_COUNT(samples.roles) == MAX_ROLES)
        return role;
    role = calloc(1, sizeof *role);
    if (role) {
        *role = (struct fl_role){key, .always = BOTH};
        HASH_ADD(hh, samples.roles, key, sizeof key, role);
    }
    if (role && role->hh.tbl) {
        FL_HASH_KEEP_SPARSE(role);
        return role;
    }
    free(role);
    fl_writer_gap();
    return NULL;
}

/* A step repeats itself, and evicts the table from the caches between two launches. */
struct fl_role *fl_role_of(uint64_t key, enum fl_role_kind kind)
{
    struct fl_role *last = samples.last_needed[kind], *role = last ? last->follower : NULL;

    if (!role || role->key != key)
        role = find_role(key);
    if (last)
        last->follower = role;
    if (role)
        __builtin_prefetch(role->follower);
    return samples.last_needed[kind] = role;
}

bool fl_role_take_turn(struct fl_role *role)
{
    uint64_t number = ++role->launches;

    if (number < role->due)
        return false;
    role->due = number < FIRST_LAUNCHES ? number + 1 : FIRST_LAUNCHES;
    while (role->due <= number)
        role->due *= SPACING;
    return true;
}

void fl_role_skip_turn(struct fl_role *role, struct fl_role *pattern)
{
    if (++role->launches >= role->due)
        pattern->due = 0;
}

static struct sample *find(uint64_t ticket)
{
    return ticket && samples.ring[ticket % RING].ticket == ticket ? &samples.ring[ticket % RING]
                                                                  : NULL;
}

static struct sample *unfinished(uint64_t ticket)
{
    struct sample *sample = find(ticket);

    return sample && FL_LOAD(sample->state) != FREE ? sample : NULL;
}

static uint8_t readable(uint64_t address, uint64_t end, int device)
{
    uint64_t size = fl_readback_reach(address, fl_min(end - address, FL_SAMPLE_WINDOW), device);

    return size < FL_READBACK_MIN ? 0 : (uint8_t)size;
}

void fl_sample_plan(struct fl_use *use, uint64_t end, int device)
{
    uint64_t half = (end - use->address) / 2;
    struct sample sample = {
        .role = use->role, .addresses = {use->address, use->address + half}, .state = PLANNED};

    if (samples.pending_count == RING && use->role->launches + 1 >= use->role->due)
        return;
    if (!fl_role_take_turn(use->role) || !(sample.sizes[0] = readable(use->address, end, device)))
        return;
    if (half >= FL_SAMPLE_WINDOW)
        sample.sizes[1] = readable(sample.addresses[1], end, device);
    /* It is set only once, since launching threads read it without the lock. */
    if (!samples.ring && !(samples.ring = calloc(RING, sizeof *samples.ring))) {
        fl_writer_gap();
        return;
    }
    /* One behind a kernel that never ends keeps its place. */
    while (FL_LOAD(samples.ring[++samples.latest % RING].state) != FREE)
        continue;
    use->sample = sample.ticket = samples.latest;
    samples.ring[sample.ticket % RING] = sample;
    DL_APPEND(samples.pending, &samples.ring[sample.ticket % RING]);
    FL_STORE(samples.pending_count, samples.pending_count + 1);
    use->role->first_sample = use->role->first_sample ?: use->sample;
}

static bool copy(const struct fl_op *op, const struct fl_use *use, const struct sample *sample,
                 char windows[2][FL_SAMPLE_WINDOW])
{
    for (size_t i = 0; i < 2 && sample->sizes[i]; i++)
        if (!fl_readback_send(op, use->queue, windows[i], sample->addresses[i], sample->sizes[i]))
            return false;
    return true;
}

/* Until a sample is sent, its place in the ring and its bytes belong to the launching thread. */
void fl_sample_before(const struct fl_op *op, const struct fl_use *use, uint64_t context)
{
    struct sample *sample = &samples.ring[use->sample % RING];
    struct bytes *all = op->driver->pinned_buffer(context, FL_PINNED_SAMPLES, RING * sizeof *all);

    if (all && copy(op, use, sample, all[use->sample % RING].before))
        sample->bytes = &all[use->sample % RING];
}

void fl_sample_after(const struct fl_op *op, const struct fl_use *use, bool launched)
{
    struct sample *sample = &samples.ring[use->sample % RING];
    bool sent = launched && sample->bytes && copy(op, use, sample, sample->bytes->after);

    if (!sent)
        sample->bytes = NULL;
    FL_PUBLISH(sample->state, sent ? SENT : FAILED);
}

static void suspect(struct sample *sample, const struct fl_use *other)
{
    bool same_address = other->address == sample->addresses[0];

    if (other->touch == FL_TOUCH_WRITE) {
        for (size_t i = 0; i < 2; i++)
            if (other->address < sample->addresses[i] + sample->sizes[i] &&
                (!other->size || sample->addresses[i] < other->address + other->size))
                sample->blind |= 1 << i;
    } else if (other->role && same_address) {
        sample->blind |= other->role->ever;
        if (unfinished(other->sample) && !sample->rival)
            sample->rival = other->sample;
    } else if (other->role &&
               other->address - sample->addresses[0] + FL_SAMPLE_WINDOW < 2 * FL_SAMPLE_WINDOW) {
        sample->blind = BOTH;
    }
}

void fl_samples_overlap(const struct fl_use *earlier, const struct fl_use *later)
{
    if (unfinished(earlier->sample))
        suspect(find(earlier->sample), later);
    if (unfinished(later->sample))
        suspect(find(later->sample), earlier);
}

static bool has_arrived(const struct sample *sample)
{
    uint8_t state = FL_ACQUIRE(sample->state);

    for (size_t i = 0; state == SENT && i < 2 && sample->sizes[i]; i++)
        if (!fl_readback_has_arrived(sample->bytes->after[i], sample->sizes[i]))
            return false;
    return state != PLANNED;
}

static void learn(struct sample *sample, const struct sample *rival)
{
    const struct bytes *own = sample->bytes, *other = rival ? rival->bytes : NULL;
    uint8_t changed = 0;

    for (size_t i = 0; i < 2; i++) {
        size_t size = sample->sizes[i];

        if (!memcmp(own->before[i], own->after[i], size) || (sample->blind & 1 << i))
            continue;
        if (other && !memcmp(own->before[i], other->before[i], size) &&
            !memcmp(own->after[i], other->after[i], size))
            sample->shared |= 1 << i;
        else
            changed |= 1 << i;
    }
    sample->role->ever |= changed;
    sample->role->always &= changed;
    sample->role->ever_both |= changed == BOTH;
}

bool fl_samples_are_pending(void)
{
    return FL_LOAD(samples.pending_count);
}

void fl_samples_poll(void)
{
    struct sample *sample, *next;

    DL_FOREACH_SAFE (samples.pending, sample, next) {
        const struct sample *rival = find(sample->rival);

        if (!has_arrived(sample) || (rival && !has_arrived(rival)))
            continue;
        if (sample->bytes)
            learn(sample, rival);
        FL_STORE(sample->state, FREE);
        DL_DELETE(samples.pending, sample);
        FL_STORE(samples.pending_count, samples.pending_count - 1);
    }
}

static bool any_reads(uint64_t base, uint64_t size)
{
    bool found = false;

    fl_track_lock();
    for (const struct sample *sample = samples.pending; sample && !found; sample = sample->next)
        found = (sample->addresses[0] - base < size || sample->addresses[1] - base < size) &&
                !has_arrived(sample);
    fl_track_unlock();
    return found;
}

void fl_samples_wait(uint64_t base, uint64_t size)
{
    for (uint64_t began = fl_now(); any_reads(base, size) && fl_now() - began < PATIENCE;)
        usleep(50);
}

void fl_samples_forget(const void *buffer)
{
    fl_track_lock();
    for (size_t i = 0; samples.ring && i < RING; i++) {
        struct sample *sample = &samples.ring[i];
        uint8_t state = FL_ACQUIRE(sample->state);

        if (state != PLANNED && sample->bytes == (const struct bytes *)buffer + i) {
            sample->bytes = NULL;
            FL_STORE(sample->state, state == SENT ? FAILED : state);
        }
    }
    fl_track_unlock();
}

enum fl_effect fl_effect_of(const struct fl_use *use)
{
    const struct fl_role *role = use->role;

    if (unfinished(use->sample) || (role && unfinished(role->first_sample)))
        return FL_EFFECT_PENDING;
    if (use->touch == FL_TOUCH_WRITE || (role && role->ever_both))
        return FL_EFFECT_WRITES_ALL;
    if (!role || !role->ever)
        return FL_EFFECT_READS;
    return role->always & HEAD ? FL_EFFECT_WRITES : FL_EFFECT_ELSEWHERE;
}

bool fl_samples_share_a_write(const struct fl_use *earlier, const struct fl_use *later)
{
    const struct sample *sample = find(later->sample);

    return sample && sample->rival == earlier->sample && sample->shared == BOTH;
}
