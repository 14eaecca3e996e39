/* The caching allocators that reports know by name, one row each. */
#ifndef FL_RECORD_ALLOCATORS_H
#define FL_RECORD_ALLOCATORS_H

#include "base/util.h"

struct fl_allocator {
    const char *name;   /* as its blocks have it; NULL if the layer cannot see into it */
    const char *title;  /* as a sentence has it */
    const char *module; /* part of the path of the library that asks the driver for its memory */
    /* The setting that turns its cache off; or else the call that does. */
    const char *variable, *value, *call;
    bool checks_alignment; /* it refuses a block with less than the driver promises */
};

extern const struct fl_allocator fl_allocators[]; /* ends with no title */

/* Intel's driver has caches of its own. It reads their variables only if FL_DRIVER_KEYS is 1. */
#define FL_DRIVER_KEYS "NEOReadDebugKeys"

struct fl_driver_cache {
    uint8_t platform, kind; /* of the memory that it keeps after a free */
    uint64_t largest;       /* allocation that it keeps */
    const char *variable;   /* 0 turns it off */
};

extern const struct fl_driver_cache fl_driver_caches[]; /* ends with no variable */

/* "PyTorch" for "pytorch". A program's own pool keeps the name that it gave. */
const char *fl_allocator_title(const char *name);
bool fl_allocator_serves_python(const char *name);

#endif
