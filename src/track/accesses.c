#include "track/accesses.h"

#include "track/graph.h"
#include "track/samples.h"
#include "writer/writer.h"

/* PyTorch rounds its blocks up to this. */
#define ROUNDING 512

struct collector {
    const struct fl_stored_work *launch;
    struct fl_accesses all;
    size_t room;
};

/* A copy's pointers come in pairs, with the destination first. */
static uint8_t touch_of(const struct fl_node *node, const struct fl_binding *binding)
{
    if (binding->of_kernel)
        return FL_TOUCH_UNKNOWN;
    return node->work.type == FL_WORK_COPY && binding->word % 2 ? FL_TOUCH_READ : FL_TOUCH_WRITE;
}

static uint8_t threads_of(const struct fl_stored_work *work)
{
    uint64_t count = 1;

    for (size_t i = 0; i < 3; i++)
        count *= (uint64_t)work->grid[i] * work->group[i];
    return (uint8_t)(63 - __builtin_clzll(count | 1));
}

/* Only then does a range need uses of its own. CUDA's allocators free a segment with a wait. */
static bool may_be_freed_at_once(const struct fl_slot *range)
{
    return range->kind == FAULTLINE_KIND_POOL || (range->flags & FL_RANGE_ONE_BLOCK) ||
           range->platform != FAULTLINE_PLATFORM_CUDA;
}

static void describe(struct fl_access *restrict access, const struct fl_stored_work *launch,
                     const struct fl_node *node, const struct fl_binding *binding)
{
    const struct fl_argument *word = &binding->argument;
    struct fl_block *block = word->flags & FL_ARGUMENT_BLOCK ? binding->block : NULL;
    bool in_segment = block && (binding->range->flags & FL_RANGE_POOLED);

    *access = (struct fl_access){
        .use = {.site = {launch->time, launch->call, launch->stack},
                .address = word->value,
                .size = word->reach,
                .block = block ? block->serial : 0,
                .queue = launch->queue,
                .name = launch->name,
                .argument = fl_work_has_nodes(launch->type) ? FL_NO_ARGUMENT : word->index,
                .type = launch->type,
                .touch = touch_of(node, binding),
                .threads = threads_of(&node->work),
                .certain = fl_binding_is_certain(binding),
                .doubtful = binding->may_be_end,
                .at_start = word->value == word->base,
                .covers_whole =
                    word->reach &&
                    word->reach + fl_max(word->size / 4, block ? ROUNDING : 1) > word->size},
        .end = word->base + word->size,
        .role_key = fl_mix(fl_mix(fl_mix(0, node->work.name), node->site.stack), binding->word),
        .context = binding->range->context,
        .word = binding->word,
        .parameter = word->index,
        .kind = binding->range->kind,
        .is_nested = binding->is_nested,
        .range = binding->range,
        .block = block};
    access->key = in_segment ? fl_uses_of_block(block) : fl_uses_of_range(binding->range);
    if (in_segment && may_be_freed_at_once(binding->range))
        access->range_key = fl_uses_of_range(binding->range);
}

/* Whether no launch has used the memory yet. Then no earlier launch can have left its address on
 * the stack. */
static bool is_new(const struct fl_access *access)
{
    const struct fl_use *uses = fl_uses_at(access->key);
    uint64_t born = access->block ? access->block->born.time : access->range->born.time;

    for (size_t i = 0; uses && i < FL_MAX_USES && uses[i].queue; i++)
        if (uses[i].site.time >= born)
            return false;
    return true;
}

/* A struct's padding holds leftovers from the host's stack. A pointer among those is believed only
 * if it is the first word of its struct, or in a row of pointers of which one is new, as an
 * operator's inputs are beside its output.
 */
static void doubt_leftovers(struct fl_access *first, struct fl_access *end,
                            const struct fl_picked_words *picked)
{
    for (struct fl_access *row = first, *next; row < end; row = next) {
        bool believed = false;

        for (next = row + 1; next < end && next->word == next[-1].word + 1;)
            next++;
        for (struct fl_access *access = row; access < next && !believed; access++)
            believed = access->is_nested && is_new(access);
        for (struct fl_access *access = row; access < next && !believed; access++)
            access->use.doubtful |=
                access->is_nested && fl_word_is_among_leftovers(picked, access->word,
                                                                access->parameter, next == row + 1);
    }
}

static bool make_room(struct collector *collector, size_t more)
{
    size_t room = 2 * collector->all.count + more;
    struct fl_access *items;

    if (collector->all.count + more <= collector->room)
        return true;
    items = realloc(collector->all.items, room * sizeof *items);
    if (!items) {
        fl_writer_gap();
        return false;
    }
    collector->all.items = items;
    collector->room = room;
    return true;
}

/* Graph memory is left out, since graphs share its addresses by design. */
static void add_bindings(struct collector *collector, const struct fl_node *node,
                         struct fl_binder *binder)
{
    struct fl_accesses *all = &collector->all;

    for (const struct fl_binding *binding; (binding = fl_bind_next(binder));)
        if (fl_binding_is_live(binding) && binding->range->kind != FAULTLINE_KIND_GRAPH)
            describe(&all->items[all->count++], collector->launch, node, binding);
}

static void add_kernel(struct collector *collector, const struct fl_node *node,
                       const struct fl_picked_words *picked)
{
    struct fl_binder binder = fl_bind_picked_words(picked, node->site.time);
    struct fl_accesses *all = &collector->all;
    size_t first = all->count;

    if (!picked->count || !make_room(collector, picked->count))
        return;
    add_bindings(collector, node, &binder);
    doubt_leftovers(all->items + first, all->items + all->count, picked);
}

static void add_node(const struct fl_node *node, void *data)
{
    struct collector *collector = data;
    const struct fl_saved_arguments *arguments = node->arguments;
    size_t words = arguments ? arguments->size / sizeof *arguments->words : 0;
    struct fl_picked_words picked = {0};

    if (!words)
        return;
    if (!arguments->signature) {
        if (make_room(collector, words))
            add_bindings(collector, node,
                         &(struct fl_binder){arguments, node->site.time, .lookup = fl_lookup_live});
        return;
    }
    picked.items = malloc(words * sizeof *picked.items);
    if (!picked.items)
        fl_writer_gap();
    else if (fl_pick_words(&picked, words, node->work.name, arguments,
                           fl_work_has_nodes(collector->launch->type)))
        add_kernel(collector, node, &picked);
    free(picked.items);
}

static int by_address(const void *first, const void *second)
{
    const struct fl_use *a = first, *b = second;

    return fl_compare(a->address, b->address)   ?: fl_compare(a->touch, b->touch)
           ?: fl_compare(b->certain, a->certain) ?: fl_compare(a->argument, b->argument);
}

/* A sample cannot tell which of two equal words a kernel writes through, so together they have a
 * role of their own.
 */
static void merge_repeats(struct fl_accesses *all)
{
    size_t kept = 0;

    for (const struct fl_access *next = all->items + 1; next < all->items + all->count; next++) {
        struct fl_access *last = &all->items[kept];
        uint64_t gap = next->use.address - last->use.address;

        if (!gap && !next->use.touch) {
            last->role_key += next->role_key;
            last->use.in_place |= !last->use.doubtful && !next->use.doubtful;
            last->use.doubtful &= next->use.doubtful;
        } else {
            all->items[++kept] = *next;
            if (gap && gap < FL_SAMPLE_WINDOW && last->key == next->key)
                last->crowded = all->items[kept].crowded = true;
        }
    }
    all->count = kept + 1;
}

struct fl_accesses fl_accesses_of(const struct fl_stored_work *work,
                                  const struct fl_saved_arguments *arguments,
                                  const struct fl_picked_words *picked)
{
    struct collector collector = {.launch = work};
    struct fl_node node = {.work = *work,
                           .site = {work->time, work->call, work->stack},
                           .arguments = (struct fl_saved_arguments *)arguments};

    if (fl_work_has_nodes(work->type))
        fl_graph_each_node(work->contents, FL_NODES_THAT_RUN, add_node, &collector);
    else if (picked)
        add_kernel(&collector, &node, picked);
    else
        add_node(&node, &collector);
    if (!collector.all.count) {
        free(collector.all.items);
        return (struct fl_accesses){0};
    }
    qsort(collector.all.items, collector.all.count, sizeof *collector.all.items, by_address);
    merge_repeats(&collector.all);
    return collector.all;
}

FL_HOT uint64_t fl_access_pattern(const struct fl_stored_work *work,
                                  const struct fl_picked_words *picked)
{
    /* The seed keeps it apart from the keys of pointers' roles. */
    uint64_t pattern = fl_mix(fl_mix(UINT64_MAX, work->name), work->stack);

    for (const struct fl_word *word = picked->items; word < picked->items + picked->count; word++) {
        if (word->value < FL_LOWEST_ADDRESS)
            continue;
        pattern = fl_mix(pattern, word->offset);
        for (const struct fl_word *other = picked->items; other < word; other++)
            if (word->value - other->value + FL_SAMPLE_WINDOW - 1 < 2 * FL_SAMPLE_WINDOW - 1)
                pattern =
                    fl_mix(pattern, ~(UINT64_C(2) * other->offset + (word->value == other->value)));
    }
    return pattern;
}
