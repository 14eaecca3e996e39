/* What the programs of this folder share. Each runs the scenario that its first argument names,
 * and prints what it sees, so that a test can compare a run with the layer to one without.
 */
#ifndef HOSTILE_H
#define HOSTILE_H

#include "config.h"
#include "faultline.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* Most scenarios and callbacks ignore theirs. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define REQUIRE(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))
#define GRANULE ((size_t)2 << 20)

struct scenario {
    const char *name;
    void (*run)(char **arguments);
};

/* Each program defines it, and ends it with an empty row. */
extern const struct scenario scenarios[];

struct block {
    char *base;
    size_t size;
    enum faultline_kind kind;
    void *physical;
};

/* One vendor, behind a plugin that links its driver. Any thread may call these after open. */
struct vendor {
    enum faultline_platform platform;
    void (*open)(void);
    /* Device, host or shared memory, or a mapping with a reservation of its own. */
    struct block (*allocate)(enum faultline_kind kind, size_t size);
    int (*release)(struct block block);
    /* A kernel reads the address. Like release, returns the driver's code. */
    int (*touch)(const void *address);
    /* The simulated driver's own view, without reservations. Returns how many there are. */
    size_t (*list)(struct block *blocks, size_t capacity);
    /* Allocates device memory and frees it. Returns the first code that is not 0. */
    int (*cycle)(size_t size);
};

/* Opens a library of this folder, such as "on-cuda", with RTLD_LOCAL unless told otherwise. */
void *load_plugin(const char *name, int flags);

/* For "cuda" or "ze". The first calls no driver. */
const struct vendor *load_vendor(const char *name);
const struct vendor *open_vendor(const char *name);

/* Allocates device memory and frees it. Tests tell the calls apart by their sizes. */
void use_memory(const struct vendor *gpu, size_t size);

static inline _Noreturn void give_up(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    _Exit(3);
}

#endif
