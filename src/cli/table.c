#include "cli/table.h"

#include "cli/command.h"

#include <stdlib.h>
#include <string.h>

#define uthash_fatal(message) fl_die("out of memory")
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)fl_mix(0, *(const uint64_t *)(key)))
#include <uthash.h>

struct fl_table_row {
    UT_hash_handle hh;
    uint64_t key;
    size_t *indexes;
    size_t count;
};

static struct fl_table_row *find_row(const struct fl_table *table, uint64_t key)
{
    struct fl_table_row *row;

    HASH_FIND(hh, table->rows, &key, sizeof key, row);
    return row;
}

static struct fl_table_row *add_row(struct fl_table *table, uint64_t key)
{
    struct fl_table_row *row = fl_need(calloc(1, sizeof *row));

    row->key = key;
    HASH_ADD(hh, table->rows, key, sizeof key, row);
    return row;
}

void fl_table_add(struct fl_table *table, uint64_t key, size_t index)
{
    struct fl_table_row *row = find_row(table, key);

    if (!row)
        row = add_row(table, key);
    row->indexes = fl_grow(row->indexes, row->count, sizeof *row->indexes);
    row->indexes[row->count++] = index;
}

const size_t *fl_table_find(const struct fl_table *table, uint64_t key, size_t *count)
{
    const struct fl_table_row *row = find_row(table, key);

    *count = row ? row->count : 0;
    return row ? row->indexes : NULL;
}

bool fl_table_mark(struct fl_table *table, uint64_t key)
{
    return !find_row(table, key) && add_row(table, key);
}

bool fl_table_has(const struct fl_table *table, uint64_t key)
{
    return find_row(table, key) != NULL;
}

void fl_table_free(struct fl_table *table)
{
    struct fl_table_row *row = table->rows, *next;

    HASH_CLEAR(hh, table->rows);
    for (; row; row = next) {
        next = row->hh.next;
        free(row->indexes);
        free(row);
    }
}

uint64_t fl_mix_string(uint64_t hash, const char *string)
{
    return fl_mix(hash, string ? fl_hash_bytes(string, strlen(string)) : 0);
}
