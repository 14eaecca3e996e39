/* Guard mode's addresses, on a driver that only keeps a list of its reservations. */
#include "guard/arena.h"
#include "unit.h"

#define GRANULE (2 * FL_MIB)
#define BLOCKS 1000

static struct reservation {
    uint64_t base, size;
} reservations[BLOCKS];

static struct fl_guarded blocks[BLOCKS];
static size_t reserved;
static uint64_t next_address = FL_GIB;
static int refusal;

static int reserve(const struct fl_guarded *block FL_UNUSED, uint64_t size, uint64_t *base)
{
    if (refusal)
        return refusal;
    *base = next_address;
    next_address += size;
    reservations[reserved++] = (struct reservation){*base, size};
    return 0;
}

static const struct reservation *reservation_at(uint64_t address)
{
    for (size_t i = 0; i < reserved; i++)
        if (address - reservations[i].base < reservations[i].size)
            return &reservations[i];
    fail_msg("%#llx is not reserved", (unsigned long long)address);
    return reservations;
}

static void unreserve(const struct fl_guarded *block FL_UNUSED, uint64_t base, uint64_t size)
{
    const struct reservation *found = reservation_at(base);

    assert_int_equal(found->base, base);
    assert_int_equal(found->size, size);
    reservations[found - reservations] = reservations[--reserved];
}

static const struct fl_guard_driver sharing = {
    .arena_size = FL_GIB, .reserve = reserve, .unreserve = unreserve};
static const struct fl_guard_driver not_sharing = {.reserve = reserve, .unreserve = unreserve};

static struct fl_guarded block_of(uint64_t granules)
{
    return (struct fl_guarded){
        .driver = &sharing,
        .layout = {.base = 256, .mapped_size = granules * GRANULE, .granule = GRANULE}};
}

static void enter(size_t index, struct fl_guarded block)
{
    blocks[index] = block;
    assert_true(fl_arena_enter(&blocks[index]));
    assert_int_equal(blocks[index].layout.base, blocks[index].layout.mapping + 256);
}

static void leave(size_t index)
{
    fl_arena_leave(&blocks[index]);
    blocks[index].arena = NULL;
}

static void empty_all(void)
{
    for (size_t i = 0; i < BLOCKS; i++)
        if (blocks[i].arena)
            leave(i);
    assert_int_equal(reserved, 0);
}

TEST(small_blocks_share_a_reservation_64_at_a_time)
{
    for (size_t i = 0; i < 129; i++) {
        enter(i, block_of(1));
        assert_int_equal(reserved, i / 64 + 1);
    }
    empty_all();
}

TEST(large_blocks_share_no_more_than_the_driver_allows)
{
    enter(0, block_of(198));
    assert_int_equal(reservations[0].size, 400 * GRANULE);
    enter(1, block_of(1000));
    assert_int_equal(reservations[1].size, 1002 * GRANULE);
    empty_all();
}

TEST(a_driver_can_forbid_sharing)
{
    struct fl_guarded block = block_of(1);

    block.driver = &not_sharing;
    enter(0, block);
    enter(1, block);
    assert_int_equal(reserved, 2);
    assert_int_equal(reservations[0].size, 3 * GRANULE);
    empty_all();
}

TEST(contexts_devices_and_granules_are_kept_apart)
{
    struct fl_guarded kinds[] = {block_of(1), block_of(1), block_of(1), block_of(1)};

    kinds[1].context = kinds;
    kinds[2].device = kinds;
    kinds[3].layout.granule /= 2;
    for (size_t i = 0; i < FL_COUNT(kinds); i++)
        enter(i, kinds[i]);
    assert_int_equal(reserved, FL_COUNT(kinds));
    empty_all();
}

TEST(a_long_lived_block_does_not_waste_the_slots_beside_it)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        enter(i, block_of(1));
        if (i % 64)
            leave(i);
    }
    assert_int_equal(reserved, 1);
    empty_all();
}

TEST(a_refusal_leaves_nothing_behind)
{
    struct fl_guarded block = block_of(1);

    refusal = 2;
    assert_false(fl_arena_enter(&block));
    refusal = 0;
    enter(0, block);
    assert_int_equal(reserved, 1);
    empty_all();
}

TEST(an_unloaded_driver_gets_no_call_and_its_addresses_no_use)
{
    enter(0, block_of(1));
    fl_arena_abandon(&blocks[0]);
    assert_int_equal(reserved, 1);
    reserved = 0;
    enter(0, block_of(1));
    assert_int_equal(reserved, 1);
    empty_all();
}

static void assert_slot_is_its_own(const struct fl_guarded *block)
{
    uint64_t start = block->layout.mapping - GRANULE;
    uint64_t end = start + block->layout.mapped_size + 2 * GRANULE;

    assert_ptr_equal(reservation_at(start), reservation_at(end - 1));
    for (const struct fl_guarded *other = blocks; other < blocks + BLOCKS; other++)
        if (other != block && other->arena)
            assert_true(other->layout.mapping - GRANULE >= end ||
                        other->layout.mapping + other->layout.mapped_size + GRANULE <= start);
}

TEST(slots_never_overlap_in_random_use)
{
    static const uint64_t sizes[] = {1, 1, 1, 2, 14, 15, 100, 254, 255, 600};
    uint64_t seed = 1;

    for (int step = 0; step < 50000; step++) {
        size_t index = next_random(&seed) % BLOCKS;

        if (blocks[index].arena) {
            leave(index);
        } else {
            enter(index, block_of(sizes[next_random(&seed) % FL_COUNT(sizes)]));
            assert_slot_is_its_own(&blocks[index]);
        }
    }
    empty_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_blocks_share_a_reservation_64_at_a_time),
        cmocka_unit_test(large_blocks_share_no_more_than_the_driver_allows),
        cmocka_unit_test(a_driver_can_forbid_sharing),
        cmocka_unit_test(contexts_devices_and_granules_are_kept_apart),
        cmocka_unit_test(a_long_lived_block_does_not_waste_the_slots_beside_it),
        cmocka_unit_test(a_refusal_leaves_nothing_behind),
        cmocka_unit_test(an_unloaded_driver_gets_no_call_and_its_addresses_no_use),
        cmocka_unit_test(slots_never_overlap_in_random_use),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
