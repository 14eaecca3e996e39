#include "track/dead_words.h"

#include "base/hash.h"
#include "process/process.h"
#include "writer/writer.h"

#define WORD sizeof(uint64_t)

/* A stack is full of the host's addresses, so a row of leftovers in a struct has one within this
 * many words. A lone pointer is suspect if its struct has any. */
#define NEAR 16

/* Stacks, heaps and libraries lie here, and two 32-bit sizes seldom look like that. */
#define LOWEST_MAPPED (UINT64_C(5) << 44)
#define HIGHEST_MAPPED (UINT64_C(1) << 48)

/* The worst that a word has held at any launch. */
enum {
    ONLY_POINTERS, /* to live memory, or null */
    NUMBER,
    STRAY_ADDRESS,
};

/* For each of those, the values that are worth a look. */
static const struct {
    uint64_t first, count;
} notable[] = {[ONLY_POINTERS] = {1, UINT64_MAX},
               [NUMBER] = {LOWEST_MAPPED, HIGHEST_MAPPED - LOWEST_MAPPED},
               [STRAY_ADDRESS] = {0, 0}};

struct fl_kernel_words {
    UT_hash_handle hh;
    uint64_t key;
    struct fl_kernel_words *follower; /* the one that was last launched after it */
    const struct fl_signature *signature;
    uint8_t worst[];
};

static struct {
    struct fl_kernel_words *all, *latest;
} kernels FL_PER_PROCESS;

static struct fl_kernel_words *find_kernel(uint64_t key, const struct fl_signature *signature)
{
    struct fl_kernel_words *kernel;

    HASH_FIND(hh, kernels.all, &key, sizeof key, kernel);
    if (!kernel && (kernel = calloc(1, sizeof *kernel + signature->size / WORD))) {
        kernel->key = key;
        kernel->signature = signature;
        HASH_ADD(hh, kernels.all, key, sizeof key, kernel);
    }
    if (kernel && kernel->hh.tbl) {
        FL_HASH_KEEP_SPARSE(kernel);
        return kernel;
    }
    free(kernel);
    fl_writer_gap();
    return NULL;
}

/* A graph's own pool frees the blocks that its nodes go on using, so nodes are kept apart. A step
 * repeats itself, so the next kernel can be fetched ahead.
 */
static struct fl_kernel_words *kernel_of(fl_ref name, const struct fl_signature *signature,
                                         bool in_graph)
{
    uint64_t key = fl_mix(fl_mix(in_graph, (uint64_t)name << 1), (uintptr_t)signature);
    struct fl_kernel_words *last = kernels.latest, *kernel = last ? last->follower : NULL;

    if (!kernel || kernel->key != key)
        kernel = find_kernel(key, signature);
    if (last)
        last->follower = kernel;
    for (size_t line = 0; kernel && kernel->follower && line < 3; line++)
        __builtin_prefetch((const char *)&kernel->follower->key + 64 * line);
    return kernels.latest = kernel;
}

static bool is_notable(uint64_t value, uint8_t worst)
{
    return value - notable[worst].first < notable[worst].count;
}

FL_HOT bool fl_pick_words(struct fl_picked_words *picked, size_t room, fl_ref name,
                          const struct fl_saved_arguments *arguments, bool in_graph)
{
    const struct fl_signature *signature = arguments->signature;

    picked->count = 0;
    picked->kernel = kernel_of(name, signature, in_graph);
    for (uint32_t i = 0; picked->kernel && i < signature->count; i++) {
        struct fl_parameter parameter = signature->parameters[i];
        size_t end = fl_min(parameter.offset + parameter.size, arguments->size);
        const uint8_t *worst = &picked->kernel->worst[parameter.offset / WORD];

        for (size_t byte = parameter.offset; byte + WORD <= end; byte += WORD) {
            if (__builtin_expect(
                    !is_notable(fl_word_at(arguments, parameter, i, byte).value, *worst++), true))
                continue;
            if (picked->count == room)
                return false;
            picked->items[picked->count++] = fl_word_at(arguments, parameter, i, byte);
        }
    }
    return picked->kernel;
}

static void lookup(struct fl_binding *binding, const void *worst)
{
    fl_lookup_live(binding, NULL);
    if ((binding->argument.flags & FL_ARGUMENT_IN_STRUCT) && !fl_binding_is_live(binding))
        ((uint8_t *)worst)[binding->word] =
            is_notable(binding->argument.value, NUMBER) ? STRAY_ADDRESS : NUMBER;
}

/* Earlier launches may have shown more words to be dead since these were picked. */
struct fl_binder fl_bind_picked_words(const struct fl_picked_words *picked, uint64_t time)
{
    uint8_t *worst = picked->kernel->worst;
    struct fl_word *end = picked->items;

    for (const struct fl_word *word = end; word < picked->items + picked->count; word++) {
        if (worst[word->offset] == ONLY_POINTERS)
            *end++ = *word;
        else if (is_notable(word->value, NUMBER))
            worst[word->offset] = STRAY_ADDRESS;
    }
    return (struct fl_binder){NULL, time, lookup, worst, .word = picked->items, .end = end};
}

bool fl_word_is_among_leftovers(const struct fl_picked_words *picked, uint32_t word,
                                uint32_t parameter, bool is_lone)
{
    struct fl_parameter whole = picked->kernel->signature->parameters[parameter];
    size_t reach = is_lone ? whole.size / WORD : NEAR;
    size_t first = fl_max(word - fl_min(word, reach), whole.offset / WORD);
    size_t end = fl_min(word + reach + 1, (whole.offset + whole.size) / WORD);

    return memchr(picked->kernel->worst + first, STRAY_ADDRESS, end - first);
}
