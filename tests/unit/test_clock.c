/* The stamps of events, on clocks that the test moves. */
#include "unit.h"

#include "record/clock.h"

#define TICK 4000000

static uint64_t now = UINT64_C(1000) * TICK;
static unsigned exact_reads;

int __wrap_clock_gettime(clockid_t clock, struct timespec *time);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    uint64_t value = clock == CLOCK_MONOTONIC_COARSE ? now - now % TICK : now;

    exact_reads += clock == CLOCK_MONOTONIC;
    *time = (struct timespec){(time_t)(value / 1000000000), (long)(value % 1000000000)};
    return 0;
}

TEST(order_holds_even_while_the_clock_stands_still)
{
    uint64_t seed = 1, number = 0, before = 0;

    for (size_t i = 0; i < 100000; i++) {
        uint64_t stamp = next_random(&seed) % 4 ? fl_stamp_roughly(number++) : fl_stamp();

        assert_true(stamp > before);
        before = stamp;
        now += next_random(&seed) % 8 ? 0 : next_random(&seed) % 1000;
    }
}

TEST(a_rough_stamp_is_early_by_less_than_a_tick)
{
    uint64_t seed = 2;

    for (uint64_t number = 0; number < 100000; number++) {
        now += 1000 + next_random(&seed) % TICK;
        assert_in_range(fl_stamp_roughly(number), now - TICK, now);
    }
}

TEST(a_burst_of_launches_seldom_reads_the_exact_clock)
{
    now += TICK - now % TICK;
    exact_reads = 0;
    for (uint64_t number = 0; number < 800; number++, now += 4000)
        fl_stamp_roughly(number);
    assert_int_equal(exact_reads, 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(order_holds_even_while_the_clock_stands_still),
        cmocka_unit_test(a_rough_stamp_is_early_by_less_than_a_tick),
        cmocka_unit_test(a_burst_of_launches_seldom_reads_the_exact_clock),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
