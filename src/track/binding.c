#include "track/binding.h"

#include "track/live.h"
#include "track/live_blocks.h"

#define WORD sizeof(uint64_t)

/* Higher for a better owner. A live one beats one that had ended, but any block beats its segment.
 */
static unsigned rank_of(const struct fl_owner *owner, uint64_t time)
{
    bool live = !owner->ended || owner->ended >= time;

    if (owner->is_segment)
        return 1 + live;
    return live ? 4 + owner->is_block : 3;
}

void fl_binding_offer(struct fl_binding *binding, const struct fl_owner *owner)
{
    struct fl_argument *argument = &binding->argument;
    struct fl_owner best = {.ended = argument->ended,
                            .is_block = argument->flags & FL_ARGUMENT_BLOCK,
                            .is_segment = binding->in_segment};
    unsigned rank = rank_of(owner, binding->time);
    unsigned best_rank = argument->serial ? rank_of(&best, binding->time) : 0;

    if (argument->value - owner->base >= owner->size || owner->born > binding->time)
        return;
    /* Of two that rank alike, the younger is the later or the inner one. */
    if (rank < best_rank || (rank == best_rank && owner->serial <= argument->serial))
        return;
    argument->serial = owner->serial;
    argument->base = owner->base;
    argument->size = owner->size;
    argument->ended = owner->ended;
    argument->flags = (uint8_t)((argument->flags & ~FL_ARGUMENT_BLOCK) |
                                (owner->is_block ? FL_ARGUMENT_BLOCK : 0));
    binding->in_segment = owner->is_segment;
}

/* The second of `begin, end` points into whatever comes next in memory. A copy has no such pair. */
void fl_binding_mark_end(struct fl_binding *binding, const struct fl_binding *previous)
{
    const struct fl_argument *begin = &previous->argument;

    if (fl_binding_is_live(previous) && binding->of_kernel &&
        begin->index + 1 == binding->argument.index &&
        binding->argument.value == begin->base + begin->size)
        binding->argument.flags |= FL_ARGUMENT_END;
    binding->may_be_end = fl_binding_is_live(previous) && previous->word + 1 == binding->word &&
                          begin->value < binding->argument.value &&
                          binding->argument.value <= begin->base + begin->size;
}

void fl_lookup_live(struct fl_binding *binding, const void *unused FL_UNUSED)
{
    uint64_t address = binding->argument.value;
    struct fl_slot *range = address >= FL_LOWEST_ADDRESS ? fl_live_find(address) : NULL;
    struct fl_block *block;

    if (!range || range->kind == FAULTLINE_KIND_RESERVATION)
        return;
    block = fl_blocks_find(address);
    binding->range = range;
    binding->block = block;
    fl_binding_offer(binding,
                     &(struct fl_owner){range->serial, range->base, range->size, range->born.time,
                                        .is_segment = range->flags & FL_RANGE_POOLED});
    if (block)
        fl_binding_offer(binding, &(struct fl_owner){block->serial, block->base, block->size,
                                                     block->born.time, .is_block = true});
}

/* Without a signature, each word is a pointer. More than a destination and a source is a batch. */
static bool next_word(struct fl_binder *binder, struct fl_word *word)
{
    const struct fl_saved_arguments *saved = binder->arguments;
    const struct fl_signature *signature = saved->signature;
    uint32_t count = signature ? signature->count : saved->size / WORD;

    for (; binder->parameter < count; binder->parameter++, binder->offset = 0) {
        uint32_t index = binder->parameter;
        struct fl_parameter parameter =
            signature ? signature->parameters[index] : (struct fl_parameter){index * WORD, WORD};
        size_t byte = parameter.offset + binder->offset;

        if (byte + WORD > fl_min(parameter.offset + parameter.size, saved->size))
            continue;
        *word =
            fl_word_at(saved, parameter, signature || count <= 2 ? index : FL_NO_ARGUMENT, byte);
        binder->offset += WORD;
        return true;
    }
    return false;
}

const struct fl_binding *fl_bind_next(struct fl_binder *binder)
{
    const struct fl_saved_arguments *saved = binder->arguments;
    struct fl_binding *binding;
    struct fl_word word;

    if (binder->word != binder->end)
        word = *binder->word++;
    else if (!saved || !next_word(binder, &word))
        return NULL;
    binding = &binder->bindings[binder->turn ^= 1];
    fl_clear(binding, sizeof *binding);
    binding->of_kernel = !saved || saved->signature;
    binding->argument.value = word.value;
    binding->argument.reach = binding->of_kernel ? 0 : saved->reach;
    binding->argument.index = word.parameter;
    binding->argument.flags = word.in_struct ? FL_ARGUMENT_IN_STRUCT : 0;
    binding->time = binder->time;
    binding->word = word.offset;
    binding->is_nested = word.is_nested;
    if (binder->lookup) {
        binder->lookup(binding, binder->data);
        fl_binding_mark_end(binding, &binder->bindings[!binder->turn]);
    }
    return binding;
}
