#include "record/clock.h"

#include "base/process.h"

/* One rough stamp in this many is exact. The others take the nanoseconds after the latest one. */
#define RUN 8

static uint64_t latest FL_PER_PROCESS;

uint64_t fl_stamp(void)
{
    uint64_t now = fl_now(), before = FL_LOAD(latest), stamp;

    do
        stamp = fl_max(now, before + RUN);
    while (!__atomic_compare_exchange_n(&latest, &before, stamp, true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED));
    return stamp;
}

uint64_t fl_stamp_roughly(uint64_t number)
{
    uint64_t known = FL_LOAD(latest);

    if (number % RUN == 0 || fl_clock(CLOCK_MONOTONIC_COARSE) > known)
        return fl_stamp();
    return known + number % RUN;
}
