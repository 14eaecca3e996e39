#include "track/backlog.h"

#include "track/accesses.h"
#include "track/footprints.h"
#include "track/journal.h"
#include "track/lock.h"
#include "track/samples.h"

#define LAUNCHES 512
#define WORDS (8 * LAUNCHES)
#define MAX_WORDS 64 /* of one launch, since its pattern compares each with every other */

/* Under FL_LOCK_TRACKER. */
static struct {
    struct batch {
        struct fl_deferred_launch launches[LAUNCHES];
        struct fl_word words[WORDS];
        uint64_t scratch[1024]; /* for a kernel's arguments; few can take half as much */
    } * batch;
    fl_backlog_check *check;
    uint32_t first, end; /* of the launches that are yet to be checked */
    uint32_t words;
} backlog FL_PER_PROCESS;

static void catch_up(uint32_t position)
{
    for (; backlog.first < backlog.end; backlog.first++) {
        struct fl_deferred_launch *launch = &backlog.batch->launches[backlog.first];

        if (launch->position > position)
            return;
        backlog.check(launch, __atomic_exchange_n(&launch->open, NULL, __ATOMIC_ACQ_REL));
    }
    backlog.first = backlog.end = backlog.words = 0;
}

/* Keeps only a kernel's picked words. False if it is due for a sample, or has too many. */
static bool keep_words(struct fl_deferred_launch *launch)
{
    struct fl_saved_arguments *arguments = (struct fl_saved_arguments *)backlog.batch->scratch;

    launch->words.items = &backlog.batch->words[backlog.words];
    if (!fl_arguments_recall_into(launch->work.contents, arguments,
                                  sizeof backlog.batch->scratch) ||
        !arguments->signature ||
        !fl_pick_words(&launch->words, MAX_WORDS, launch->work.name, arguments, false))
        return false;
    launch->pattern =
        fl_role_of(fl_access_pattern(&launch->work, &launch->words), FL_ROLE_OF_LAUNCH);
    return launch->pattern && !fl_role_take_turn(launch->pattern);
}

/* A copy's or a fill's arguments are small, and are kept whole. */
static bool keep_arguments(struct fl_deferred_launch *launch)
{
    size_t size;

    launch->arguments = (struct fl_saved_arguments *)&backlog.batch->words[backlog.words];
    size = fl_arguments_recall_into(launch->work.contents, launch->arguments,
                                    MAX_WORDS * sizeof(struct fl_word));
    launch->words.count = fl_round_up(size, sizeof(struct fl_word)) / sizeof(struct fl_word);
    return size;
}

static bool may_race(const struct fl_deferred_launch *launch)
{
    const struct fl_saved_arguments *copy = launch->arguments;
    const struct fl_picked_words *kernel = &launch->words;

    if (!fl_footprints_is_selected(launch->work.queue))
        return true;
    for (size_t i = 0; copy && i < copy->size / sizeof *copy->words; i++)
        if (!fl_footprints_are_clear_of(copy->words[i], copy->reach))
            return true;
    for (size_t i = 0; !copy && i < kernel->count; i++)
        if (kernel->items[i].value >= FL_LOWEST_ADDRESS &&
            !fl_footprints_are_clear_of(kernel->items[i].value, 0))
            return true;
    return false;
}

/* A kernel is counted even if it cannot wait, so that its pattern is due when its roles are. */
static struct fl_deferred_launch *append(const struct fl_stored_work *work, uint64_t entry)
{
    struct fl_deferred_launch *launch = &backlog.batch->launches[backlog.end];

    launch->work = *work;
    launch->entry = entry;
    launch->arguments = NULL;
    launch->pattern = NULL;
    if (!(work->type == FL_WORK_KERNEL ? keep_words(launch) : keep_arguments(launch)) ||
        may_race(launch))
        return NULL;
    /* There must be room to look at the next one. Otherwise the caller's check makes room. */
    if (backlog.end + 1 == LAUNCHES || backlog.words + launch->words.count + MAX_WORDS > WORDS)
        return NULL;
    backlog.words += (uint32_t)launch->words.count;
    launch->position = fl_journal_interleave(catch_up);
    backlog.end++;
    __builtin_prefetch(launch + 2, 1);
    __builtin_prefetch((char *)(launch + 2) + 64, 1);
    __builtin_prefetch(&backlog.batch->words[backlog.words] + 8, 1);
    return launch;
}

FL_HOT struct fl_deferred_launch *fl_backlog_add(const struct fl_stored_work *work, uint64_t entry,
                                                 fl_backlog_check *check, void *open)
{
    struct fl_deferred_launch *launch = NULL;

    fl_lock(FL_LOCK_TRACKER);
    backlog.check = check;
    backlog.batch = backlog.batch ?: calloc(1, sizeof *backlog.batch);
    if (backlog.batch)
        launch = append(work, entry);
    if (launch)
        FL_STORE(launch->open, open); /* an earlier launch's thread may still look here */
    fl_unlock(FL_LOCK_TRACKER);
    return launch;
}

FL_HOT bool fl_backlog_close(struct fl_deferred_launch *launch, void *open)
{
    return __atomic_compare_exchange_n(&launch->open, &open, NULL, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_RELAXED);
}
