#include "cli/ranks.h"

#include "base/json.h"
#include "cli/command.h"

#include <stdlib.h>

#define MAX_RUNS 12

void fl_ranks_add(struct fl_ranks *set, int32_t rank, int32_t pid)
{
    set->members = fl_grow(set->members, set->count, sizeof *set->members);
    set->members[set->count++] = (struct fl_member){rank < 0 ? -1 : rank, pid};
}

void fl_ranks_free(struct fl_ranks *set)
{
    free(set->members);
    *set = (struct fl_ranks){0};
}

static int64_t number(const struct fl_member *member)
{
    return member->rank < 0 ? member->pid : member->rank;
}

static int compare_members(const void *left, const void *right)
{
    const struct fl_member *a = left, *b = right;

    if ((a->rank < 0) != (b->rank < 0))
        return a->rank < 0 ? 1 : -1;
    return (number(a) > number(b)) - (number(a) < number(b));
}

/* Puts those with a rank first, and returns how many they are. */
static size_t sort(struct fl_ranks *set)
{
    size_t ranked = 0;

    if (set->count)
        qsort(set->members, set->count, sizeof *set->members, compare_members);
    while (ranked < set->count && set->members[ranked].rank >= 0)
        ranked++;
    return ranked;
}

static void list_text(struct fl_text *text, const char *noun, const struct fl_member *members,
                      size_t count)
{
    size_t at = 0;

    fl_text_add(text, "%s%s", noun, number(members) == number(&members[count - 1]) ? "" : "s");
    for (int runs = 0; at < count && runs < MAX_RUNS; runs++) {
        int64_t first = number(&members[at]), last = first;

        while (at < count && number(&members[at]) <= last + 1)
            last = number(&members[at++]);
        fl_text_add(text, "%s %d", runs ? "," : "", (int)first);
        if (last > first)
            fl_text_add(text, "-%d", (int)last);
    }
    if (at < count)
        fl_text_add(text, " and %zu more", count - at);
}

void fl_ranks_text(struct fl_text *text, struct fl_ranks *set)
{
    size_t ranked = sort(set);

    if (ranked)
        list_text(text, "rank", set->members, ranked);
    if (ranked < set->count)
        list_text(text, ranked ? " and pid" : "pid", set->members + ranked, set->count - ranked);
}

void fl_ranks_json(struct fl_text *text, const char *key, struct fl_ranks *set)
{
    size_t ranked = sort(set);

    fl_json_open(text, key, '[');
    for (size_t i = 0; i < ranked; i++)
        if (i == 0 || set->members[i].rank != set->members[i - 1].rank)
            fl_json_int(text, NULL, set->members[i].rank);
    fl_json_close(text, ']');
}
