/* Lists of array indexes, found by a 64-bit hash of whatever they have in common.
 * A table belongs to one thread. Start from all zeros.
 */
#ifndef FL_CLI_TABLE_H
#define FL_CLI_TABLE_H

#include "base/util.h"

struct fl_table {
    struct fl_table_row *rows;
};

void fl_table_add(struct fl_table *table, uint64_t key, size_t index);

/* The indexes of a key in the order of their adding, valid until the next add. */
const size_t *fl_table_find(const struct fl_table *table, uint64_t key, size_t *count);

/* For use as a set. Marking returns true if the key is new. */
bool fl_table_mark(struct fl_table *table, uint64_t key);
bool fl_table_has(const struct fl_table *table, uint64_t key);

void fl_table_free(struct fl_table *table);

/* Folds a string, or NULL, into a running hash. */
uint64_t fl_mix_string(uint64_t hash, const char *string);

#endif
