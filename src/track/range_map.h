/* A map of disjoint address ranges, in which any interior address finds its range.
 * It has no lock: lookups may run together, and a change needs the map to itself.
 *
 * It is a radix tree whose nodes, called cells, sit in one hash table, so that a lookup can start
 * at the depth where most ranges are instead of at the root. A leaf holds the ranges that overlap
 * it, sorted. A full leaf hands them to 16 cells a sixteenth of its size.
 */
#ifndef FL_TRACK_RANGE_MAP_H
#define FL_TRACK_RANGE_MAP_H

#include "base/util.h"

#define FL_MAP_LEVELS 16

/* Start from all zeros. */
struct fl_range_map {
    struct fl_cell *cells;
    size_t count;
    unsigned usual_level;
    size_t entries[FL_MAP_LEVELS];
};

/* Bounds are inclusive. Values are not 0, which the lookups return for nothing. */

/* 0, -EEXIST if it overlaps a range of the map, or -ENOMEM. A failure changes nothing. */
int fl_range_map_insert(struct fl_range_map *map, uint64_t first, uint64_t last, uint32_t value);

/* The bounds must be those of a range in the map. */
void fl_range_map_remove(struct fl_range_map *map, uint64_t first, uint64_t last);

uint32_t fl_range_map_find(const struct fl_range_map *map, uint64_t address);

/* The lowest range that overlaps the span. */
uint32_t fl_range_map_lowest(const struct fl_range_map *map, uint64_t first, uint64_t last);

#endif
