/* cmocka, with the headers that it needs first, and a seeded source of numbers. */
#ifndef FL_TESTS_UNIT_H
#define FL_TESTS_UNIT_H

#include "base/util.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state FL_UNUSED)

static inline uint64_t next_random(uint64_t *seed)
{
    return fl_mix(fl_mix(0, ++*seed), 0);
}

#endif
