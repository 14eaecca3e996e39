#include "writer/stacks.h"

#include "process/lock.h"
#include "process/process.h"
#include "stack/autograd.h"
#include "stack/python.h"
#include "stack/unwind.h"
#include "writer/frames.h"
#include "writer/header.h"
#include "writer/modules.h"

#define ENTRIES 65536
#define BUCKETS 16384
#define WAYS 8

/* Enough to pass CUDA's runtime, and reach the allocator that called it. */
#define ALLOCATOR_DEPTH 8

/* In place of a stack, which never has so low an offset: its key saw too few native frames. */
#define LOOK_FURTHER 1

/* From a hash of raw addresses to the stack that they gave. It may forget, since stacks are stored
 * by their contents. It is written under FL_LOCK_STACKS, and read without a lock.
 */
static struct entry {
    uint64_t check; /* the key and the stack together, so that a half-written entry matches none */
    fl_ref stack;
    uint16_t followers[2]; /* the entries that were last needed after this one */
} entries[ENTRIES];

static uint16_t buckets[BUCKETS][WAYS]; /* of entries, by key; 0 is none */

/* Part of every key, so that raising it empties the cache. A forked child goes on counting. */
static uint64_t generation;

static fl_ref stack_in(const struct entry *entry, uint64_t key)
{
    fl_ref stack = FL_ACQUIRE(entry->stack);

    return (FL_LOAD(entry->check) ^ stack) == key ? stack : 0;
}

static FL_PER_THREAD uint16_t latest; /* the entry that the thread needed last */

/* For a key that is in neither follower. Its entry becomes the first of them. */
__attribute__((noinline)) static fl_ref search(uint64_t key, uint16_t *number)
{
    uint16_t *followers = entries[latest].followers;

    for (size_t way = 0; way < WAYS; way++) {
        fl_ref stack = stack_in(&entries[ *number = FL_LOAD(buckets[key % BUCKETS][way])], key);

        if (stack) {
            FL_STORE(followers[1], FL_LOAD(followers[0]));
            FL_STORE(followers[0], *number);
            return stack;
        }
    }
    return 0;
}

/* Between two calls, a program evicts our tables from the caches and the TLB. But a step repeats
 * itself, so entries lie in the order of their discovery, and the usual followers are tried first.
 */
static inline fl_ref recall(uint64_t key)
{
    const uint16_t *followers = entries[latest].followers;
    uint16_t number = FL_LOAD(followers[0]);
    fl_ref stack = stack_in(&entries[number], key)
                       ?: stack_in(&entries[number = FL_LOAD(followers[1])], key)
                          ?: search(key, &number);

    if (!stack)
        return 0;
    latest = number;
    __builtin_prefetch(&entries[FL_LOAD(entries[number].followers[0])]);
    __builtin_prefetch(&entries[FL_LOAD(entries[number].followers[1])]);
    return stack;
}

static void remember(uint64_t key, fl_ref stack)
{
    static size_t count;
    uint16_t *bucket = buckets[key % BUCKETS], number = (uint16_t)(1 + count++ % (ENTRIES - 1));
    size_t way = 0;

    while (way < WAYS && bucket[way])
        way++;
    FL_STORE(entries[number].check, key ^ stack);
    FL_PUBLISH(entries[number].stack, stack);
    FL_STORE(bucket[way < WAYS ? way : fl_mix(0, count) % WAYS], number);
}

/* What a stack holds besides native frames. */
struct python_part {
    uint64_t frames; /* a hash of the thread's own Python frames; 0 if it has none */
    fl_ref outer;    /* the stack of the thread that it works for; or 0 */
};

static inline struct python_part current_python(void)
{
    return (struct python_part){fl_python_hash(), fl_autograd_caller()};
}

/* What to do about a key that the cache lacks. Each gives a stack, or LOOK_FURTHER. */
typedef fl_ref learner(const uintptr_t *addresses, size_t count, fl_ref outer);

static fl_ref unless_all_runtime(const uintptr_t *addresses, size_t count, fl_ref outer)
{
    struct fl_survey survey = fl_frames_survey(addresses, count);

    if (count == fl_options()->stack_depth && !survey.reaches_python && survey.own < count / 3)
        return LOOK_FURTHER;
    return fl_frames_store(addresses, count, outer);
}

/* It keeps only the first few native frames: others might differ at the next call. */
static fl_ref abridge(const void *caller, size_t kept, fl_ref outer)
{
    uintptr_t all[FL_MAX_STACK_DEPTH];
    size_t count = fl_unwind(caller, all, FL_COUNT(all));

    if (fl_frames_survey(all, count).own)
        return LOOK_FURTHER;
    return fl_frames_store(all, fl_min(count, kept), outer);
}

static fl_ref to_caller(const uintptr_t *addresses, size_t count FL_UNUSED, fl_ref outer)
{
    return abridge((const void *)*addresses, 1, outer);
}

static fl_ref to_allocator(const uintptr_t *addresses, size_t count FL_UNUSED, fl_ref outer)
{
    return abridge((const void *)*addresses, ALLOCATOR_DEPTH, outer);
}

static fl_ref capture_python_alone(void);

static void refresh_modules(void)
{
    if (!fl_modules_refresh() || !fl_options()->python || !fl_options()->stack_depth)
        return;
    fl_python_find();
    FL_PUBLISH(fl_header()->unknown_python, fl_writer_string(fl_python_unknown_version()));
    fl_autograd_watch(capture_python_alone);
}

FL_COLD static fl_ref learn(uint64_t key, learner *how, const uintptr_t *addresses, size_t count,
                            fl_ref outer)
{
    fl_ref stack;

    if (fl_frames_are_full())
        return 0;
    fl_lock(FL_LOCK_STACKS);
    refresh_modules();
    stack = how(addresses, count, outer);
    if (stack)
        remember(key, stack);
    fl_unlock(FL_LOCK_STACKS);
    return stack;
}

/* `extra` is whatever else the answer depends on. */
static FL_INLINE fl_ref find(learner *how, const uintptr_t *addresses, size_t count,
                             struct python_part python, uint64_t extra)
{
    uint64_t key = fl_mix(fl_mix(FL_LOAD(generation) << 32 | python.outer, (uintptr_t)how), extra);

    /* Each address is mixed apart from the others, so that the multiplications overlap. */
    for (size_t i = 0; i < count; i++)
        key = 5 * key + fl_mix(0, addresses[i]);
    key = fl_mix(key, python.frames);
    return recall(key) ?: learn(key, how, addresses, count, python.outer);
}

static fl_ref capture_python_alone(void)
{
    struct python_part python = {.frames = fl_python_hash()};

    return python.frames ? find(fl_frames_store, NULL, 0, python, 0) : 0;
}

static FL_INLINE fl_ref walk(learner *how, const void *caller, size_t depth,
                             struct python_part python)
{
    uintptr_t addresses[FL_MAX_STACK_DEPTH];

    return find(how, addresses, fl_unwind(caller, addresses, depth), python, 0);
}

__attribute__((noinline)) static fl_ref walk_to_own_code(const void *caller,
                                                         struct python_part python)
{
    fl_ref stack = walk(unless_all_runtime, caller, fl_options()->stack_depth, python);

    return stack != LOOK_FURTHER ? stack
                                 : walk(fl_frames_store, caller, FL_MAX_STACK_DEPTH, python);
}

fl_ref fl_stack_capture(const void *caller)
{
    size_t depth = fl_options()->stack_depth;
    struct python_part python;

    if (!depth)
        return 0;
    python = current_python();
    /* Python frames reach the user's line, however many native ones lie before them. */
    return python.frames || python.outer ? walk(fl_frames_store, caller, depth, python)
                                         : walk_to_own_code(caller, python);
}

/* The first call from each Python stack looks at all native frames, and later ones go by what it
 * found. One Python line may call several native functions, as backward() does, so the key also
 * holds the subject and the stack pointer. If those are equal too, an extension's frames are
 * missed, but no wrong line is given.
 */
static FL_INLINE fl_ref capture_hot(learner *how, const void *caller, fl_ref subject)
{
    uintptr_t address = (uintptr_t)caller;
    struct python_part python;
    fl_ref stack;

    if (!fl_options()->stack_depth)
        return 0;
    python = current_python();
    if (!python.frames && !python.outer)
        return walk_to_own_code(caller, python);
    stack = find(how, &address, 1, python, (uint32_t)(uintptr_t)&address | (uint64_t)subject << 32);
    return stack != LOOK_FURTHER ? stack : walk_to_own_code(caller, python);
}

FL_HOT fl_ref fl_stack_capture_hot(const void *caller, fl_ref subject)
{
    return capture_hot(to_caller, caller, subject);
}

FL_HOT fl_ref fl_stack_capture_pooled(const void *caller)
{
    return capture_hot(to_allocator, caller, 0);
}

void fl_stacks_note_modules(void)
{
    fl_lock(FL_LOCK_STACKS);
    refresh_modules();
    fl_unlock(FL_LOCK_STACKS);
}

void fl_stacks_forget(void)
{
    FL_ADD(generation, 1);
    fl_stacks_note_modules();
}
