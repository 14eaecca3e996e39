#include "track/arguments.h"

#include "process/lock.h"
#include "writer/writer.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* Enough for 20,000 launches with 1,600 bytes each. Pages that are never written cost nothing. */
#define RING_BYTES (32 * FL_MIB)
#define MAX_BYTES (64 * FL_KIB) /* of one launch; CUDA allows half of it */
#define AHEAD 4096              /* bytes, which is as much as most kernels can take */
#define HUGE_PAGE (2 * FL_MIB)
#define WORD sizeof(uint64_t)

/* A copy that starts near the end runs on into a spare tail, so that each is in one piece. */
static struct {
    uint64_t *words;
    uint32_t length; /* a power of two */
    uint32_t position;
    bool failed;
} ring FL_PER_PROCESS;

/* The size of a copy; 0 if there can be none. */
static inline size_t saved_size(const struct fl_arguments *arguments)
{
    size_t size = arguments->signature ? arguments->signature->size : arguments->packed_size;
    bool known = arguments->signature ? !size || arguments->values || arguments->packed
                                      : arguments->packed != NULL;

    size = sizeof(struct fl_saved_arguments) + fl_round_up(size, WORD);
    return known && size <= MAX_BYTES ? size : 0;
}

/* A parameter that is too small for a pointer is never looked at, and so is not copied. */
static FL_INLINE void save(struct fl_saved_arguments *saved, const struct fl_arguments *arguments)
{
    const struct fl_signature *signature = arguments->signature;
    char *bytes = (char *)saved->words;

    saved->signature = signature;
    saved->reach = arguments->reach;
    if (arguments->packed) {
        saved->size =
            (uint32_t)fl_min(arguments->packed_size, signature ? signature->size : SIZE_MAX);
        memcpy(bytes, arguments->packed, saved->size);
        return;
    }
    saved->size = signature->size;
    for (uint32_t i = 0; i < signature->count; i++) {
        struct fl_parameter parameter = signature->parameters[i];

        if (!arguments->values[i])
            memset(bytes + parameter.offset, 0, parameter.size);
        else if (parameter.size == WORD)
            memcpy(bytes + parameter.offset, arguments->values[i], WORD);
        else if (parameter.size > WORD)
            memcpy(bytes + parameter.offset, arguments->values[i], parameter.size);
    }
}

FL_COLD static uint64_t *make_ring(void)
{
    size_t size = RING_BYTES;
    struct rlimit limit;
    void *bytes;

    /* Under ulimit -v, even unused addresses come out of the program's allowance. */
    while (getrlimit(RLIMIT_AS, &limit) == 0 && size > limit.rlim_cur / 256 && size > MAX_BYTES)
        size /= 2;
    fl_lock(FL_LOCK_STACKS);
    if (!ring.words && !ring.failed) {
        bytes = mmap(NULL, size + MAX_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        ring.failed = bytes == MAP_FAILED;
        ring.length = (uint32_t)(size / WORD);
        if (ring.failed) {
            fl_writer_gap();
        } else {
            madvise(bytes, size + MAX_BYTES, MADV_DONTFORK);
            /* Page faults would cost more than the copies, but a short run should stay small. */
            if (size > HUGE_PAGE)
                madvise((char *)bytes + HUGE_PAGE, size - HUGE_PAGE, MADV_HUGEPAGE);
            FL_PUBLISH(ring.words, bytes);
        }
    }
    fl_unlock(FL_LOCK_STACKS);
    return FL_ACQUIRE(ring.words);
}

static struct fl_saved_arguments *at(uint64_t *words, uint32_t position)
{
    return (struct fl_saved_arguments *)&words[position & (ring.length - 1)];
}

FL_HOT uint32_t fl_arguments_keep(const struct fl_arguments *arguments)
{
    size_t size = saved_size(arguments);
    uint64_t *words = !size ? NULL : FL_ACQUIRE(ring.words) ?: make_ring();
    uint32_t position;

    if (!words)
        return 0;
    position = FL_ADD(ring.position, (uint32_t)(size / WORD));
    save(at(words, position), arguments);
    at(words, position)->ticket = position + 1;
    /* The ring is far larger than the cache. */
    for (size_t done = 0; done < size; done += 64)
        __builtin_prefetch((char *)at(words, position) + AHEAD + done, 1, 2);
    return position + 1;
}

static bool is_overwritten(uint32_t ticket)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return FL_LOAD(ring.position) - (ticket - 1) > ring.length;
}

static size_t kept_size(uint32_t ticket)
{
    uint64_t *words = FL_ACQUIRE(ring.words);

    if (!ticket || !words || is_overwritten(ticket))
        return 0;
    return fl_min(sizeof(struct fl_saved_arguments) + at(words, ticket - 1)->size, MAX_BYTES);
}

/* Other threads may go on launching, so a copy counts only if its place was still its own after. */
size_t fl_arguments_recall_into(uint32_t ticket, struct fl_saved_arguments *copy, size_t room)
{
    size_t size = kept_size(ticket);

    if (!size || size > room)
        return 0;
    memcpy(copy, at(ring.words, ticket - 1), size);
    return !is_overwritten(ticket) && copy->ticket == ticket ? size : 0;
}

struct fl_saved_arguments *fl_arguments_recall(uint32_t ticket)
{
    size_t size = kept_size(ticket);
    struct fl_saved_arguments *copy = size ? malloc(size) : NULL;

    if (size && !copy)
        fl_writer_gap();
    if (copy && fl_arguments_recall_into(ticket, copy, size))
        return copy;
    free(copy);
    return NULL;
}

struct fl_saved_arguments *fl_arguments_copy(const struct fl_arguments *arguments)
{
    size_t size = saved_size(arguments);
    struct fl_saved_arguments *saved = size ? malloc(size) : NULL;

    if (saved)
        save(saved, arguments);
    else if (size)
        fl_writer_gap();
    return saved;
}
