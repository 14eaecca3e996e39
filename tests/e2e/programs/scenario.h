/* A scenario is a short GPU program: `scenario VENDOR NAME [ARGUMENT]` plays one. It checks what
 * only the process can see, and prints lines of "key value" for the test that reads the log.
 *
 * Built with LINKED, it calls the drivers' symbols. Otherwise it opens a driver itself, and $ROUTE
 * says how it finds each function. With $LIST_CALLS it names each call on stderr.
 */
#ifndef SCENARIO_H
#define SCENARIO_H

#include "faultline.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GRANULE (2 * MIB)
#define INSIDE 12344 /* an offset that is on no boundary of a page */

/* What both vendors can do. A function that returns int gives the driver's result, and any other
 * ends the program if it fails. */
struct gpu {
    const char *name;
    enum faultline_platform platform;
    void (*open)(void);
    void (*enter)(void); /* in a new thread, or NULL */
    char *(*allocate)(size_t size);
    int (*free)(void *base);
    char *(*reserve)(size_t size);
    int (*unreserve)(void *base, size_t size);
    uint64_t (*create)(size_t size);
    int (*map)(void *base, size_t size, uint64_t physical);
    int (*set_access)(void *base, size_t size, enum faultline_access access);
    int (*unmap)(void *base, size_t size);
    int (*launch)(const void *address, bool write); /* one kernel; wait before the next */
    int (*wait)(void);

    /* Controls of the simulated driver. */
    void (*place)(const void *address);
    void (*drop)(const void *base);
    void (*fail_once)(const char *function);
    unsigned long (*calls)(const char *function);
    const char *allocator, *freer, *mapper, *unmapper; /* names for the last two */
};

extern const struct gpu cuda, ze;
extern const struct gpu *gpu; /* VENDOR's */
extern const char *argument;

struct scenario {
    const char *name;
    void (*play)(void);
    struct scenario *next;
};

extern struct scenario *scenarios;

#define SCENARIO(name)                                         \
    static void name(void);                                    \
    __attribute__((constructor)) static void list_##name(void) \
    {                                                          \
        static struct scenario row = {#name, name, NULL};      \
        row.next = scenarios;                                  \
        scenarios = &row;                                      \
    }                                                          \
    static void name(void)

/* The plugins' entry point. A process can play several scenarios, one after another. */
__attribute__((visibility("default"))) void play(const char *vendor, const char *name,
                                                 const char *its_argument);

#define TEXT(name) #name
#ifdef LINKED
#define FUNCTION(find, name) name
#else
#define FUNCTION(find, name) ((__typeof__(&name))find(TEXT(name)))
#endif
#define CALL(find, name, ...) (list_call(TEXT(name)), FUNCTION(find, name)(__VA_ARGS__))
void list_call(const char *name);

bool route_is(const char *name);
void *open_driver(const char *soname);
void *symbol(void *library, const char *name);

#define FAULTLINE(name) ((__typeof__(&faultline_##name))symbol(RTLD_DEFAULT, "faultline_" #name))

#define EXPECT(got, wanted) expect((uint64_t)(got), (uint64_t)(wanted), #got, __FILE__, __LINE__)
#define OK(call) EXPECT(call, 0)
void expect(uint64_t got, uint64_t wanted, const char *what, const char *file, int line);

#define SAY(key, value) printf("%s 0x%llx\n", key, (unsigned long long)(uintptr_t)(value))

/* Every field but the tag must be as given, for the first, a middle and the last byte. */
#define EXPECT_RANGE(...) expect_range((struct faultline_range){__VA_ARGS__}, __FILE__, __LINE__)
void expect_range(struct faultline_range wanted, const char *file, int line);

/* The range that holds ptr; all zeros if there is none. */
struct faultline_range query(const void *ptr);

/* Maps new memory, readable and writable, and returns base. */
char *map_new(char *base, size_t size);

/* Says the address, and launches a kernel that touches it. */
void start_touching(const void *address, bool write);

/* Waits, and then launches and waits once more. Says the three results. */
void meet_the_fault(void);

void touch(const void *address, bool write);

/* Frees a block of 1 KiB, whose memory guard mode keeps; the function then runs out, once. */
void fill_the_device(const char *function);

/* Meanwhile another thread changes the record, and checks that each change lasts. */
void beside_a_busy_thread(void (*work)(void));

#endif
