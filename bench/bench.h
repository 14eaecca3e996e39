/* What the benchmark programs share. They time their contestants in turns and print one sample a
 * line, as "row <tab> contestant <tab> value"; compare.py does the statistics.
 */
#ifndef BENCH_H
#define BENCH_H

#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* A wrong answer, however fast, ends the benchmark. */
#define REQUIRE(condition) \
    ((condition) ? (void)0 : errx(1, "%s:%d: %s does not hold", __FILE__, __LINE__, #condition))

struct contestant {
    const char *name;
    void (*run)(void *data, size_t operations);
    void *data;
};

/* The thread's own time, which other programs on the machine disturb the least. */
static inline double thread_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* A number below the limit, from a sequence that is the same on every run. */
static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint64_t)((unsigned __int128)*state * limit >> 64);
}

static inline void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);

    REQUIRE(memory);
    return memory;
}

static inline size_t parse_count(const char *text)
{
    char *end;
    double count = strtod(text, &end);

    if (*end || !(count >= 1 && count <= 1e12))
        errx(2, "'%s' is not a count such as 1000 or 1e6", text);
    return (size_t)count;
}

/* Each turn starts untimed, to win the caches back from the previous contestant. */
static inline void race(const char *row, const struct contestant *contestants, size_t count,
                        size_t rounds, size_t operations)
{
    for (size_t turn = 0; turn < rounds * count; turn++) {
        const struct contestant *next = &contestants[(turn + turn / count) % count];
        double start;

        next->run(next->data, operations / 2);
        start = thread_ns();
        next->run(next->data, operations);
        printf("%s\t%s\t%.2f\n", row, next->name, (thread_ns() - start) / (double)operations);
    }
}

#endif
