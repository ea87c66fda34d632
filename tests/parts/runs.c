/* The page heap, from inside the gate, with nothing else using it. */
#include "parts.h"

#include "../../lib/api/process.h"
#include "../../lib/base/gate.h"
#include "../../lib/pages/heap.h"
#include "../../lib/pages/huge.h"
#include "../../lib/pool/surplus.h"

#define UNIT_WORDS (UNIT_BYTES / sizeof(size_t))

static uint64_t seed = 1;

static void start()
{
    CHECK(enter_library());
    mtp_gate_enter();
}

static struct run *take(struct run_request request)
{
    struct run *run = mtp_pages_reuse(&request);
    run = run ? run : mtp_pages_take_new(&request);
    CHECK(run && is_aligned(run->start, request.alignment));
    CHECK(run->is_mapping || is_aligned(run->start, UNIT_BYTES));
    CHECK_EQ(run->bytes, request.bytes);
    return run;
}

static struct run *take_units(size_t count)
{
    return take((struct run_request){.bytes = count * UNIT_BYTES, .alignment = 1});
}

/* The first and last words of each unit stand for all of it. */
static void tag_units(const struct run *run, size_t tag)
{
    size_t *words = (void *)run->start;
    for (size_t at = 0; at < run->bytes / sizeof *words; at += UNIT_WORDS)
        words[at] = words[at + UNIT_WORDS - 1] = tag;
}

static void check_units(const struct run *run, size_t bytes, size_t tag)
{
    const size_t *words = (void *)run->start;
    for (size_t at = 0; at < bytes / sizeof *words; at += UNIT_WORDS) {
        CHECK(run_of(words + at) == run);
        CHECK_EQ(words[at], tag);
        CHECK_EQ(words[at + UNIT_WORDS - 1], tag);
    }
}

static void check_in_no_run(const char *from, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += UNIT_BYTES)
        CHECK(!run_of(from + at) || run_of(from + at)->is_mapping);
}

/* Leaves the heap with one stretch of dirty units, and returns where. */
static char *start_with_dirty_units(size_t count)
{
    start();
    struct run *run = take_units(count);
    char *first = run->start;
    tag_units(run, 1);
    mtp_pages_give(run, 0, YOUNG);
    return first;
}

/* One step of a lap in which all that is kept now is old. */
static void release_some(size_t bytes)
{
    mtp_surplus_step(&(size_t){mtp_surplus_start_lap()}, bytes);
}

/* ---- At random ---- */

static size_t random_bytes()
{
    if (one_in(&seed, 200))
        return LONGEST_IN_ZONE + random_below(&seed, 3) * UNIT_BYTES;
    return random_between(&seed, 1, one_in(&seed, 8) ? 2 * FRAME_UNITS : 6) * UNIT_BYTES;
}

static struct run *take_any()
{
    struct run_request request = {.bytes = random_bytes()};
    request.alignment = one_in(&seed, 4) ? (size_t)1 << random_below(&seed, 24) : 1;
    request.is_dense = request.bytes <= FRAME_BYTES / 2 && one_in(&seed, 2);
    request.zeroed = one_in(&seed, 2);
    struct run *run = take(request);
    if (request.zeroed)
        check_units(run, run->bytes, 0);
    return run;
}

static struct run *resize_or_give(struct run *run, size_t tag)
{
    char *first = run->start;
    size_t before = run->bytes, bytes = random_bytes();
    bool may_move = run->is_mapping;
    check_units(run, before, tag);
    if (one_in(&seed, 2)) {
        mtp_pages_give(run, 0, YOUNG);
        check_in_no_run(first, before);
        return nullptr;
    }
    struct run *resized = mtp_pages_resize(run, bytes);
    if (!resized) {
        CHECK(bytes > before && run->bytes == before);
        return run;
    }
    CHECK(resized->bytes == bytes && (may_move || resized->start == first));
    check_units(resized, min_size(before, bytes), tag);
    if (bytes < before)
        check_in_no_run(first + bytes, before - bytes);
    return resized;
}

static void check_random_use()
{
    struct run *runs[48] = {};
    for (size_t round = 0; round < scaled(2000); round++) {
        size_t i = random_below(&seed, COUNT(runs)), held = 0;
        runs[i] = runs[i] ? resize_or_give(runs[i], i + 1) : take_any();
        if (runs[i])
            tag_units(runs[i], i + 1);
        if (one_in(&seed, 20))
            release_some(random_bytes());
        for (i = 0; i < COUNT(runs); i++)
            held += runs[i] ? runs[i]->bytes : 0;
        CHECK_EQ(mtp_totals.committed, held + mtp_surplus_count());
    }
    mtp_surplus_release_all();
    for (size_t i = 0; i < COUNT(runs); i++) {
        if (runs[i]) {
            check_units(runs[i], runs[i]->bytes, i + 1);
            mtp_pages_give(runs[i], 0, YOUNG);
        }
    }
    mtp_surplus_release_all();
    CHECK_EQ(mtp_totals.committed, 0);
}

CASE(runs, stay_apart_aligned_zeroed_and_counted)
{
    start();
    check_random_use();
}

CASE(runs, do_so_in_a_heap_that_is_large_enough_for_huge_pages)
{
    start();
    mtp_totals.in_use = 64 * MIB;
    check_random_use();
}

/* ---- Placement ---- */

CASE(runs, a_long_one_takes_the_shortest_hole_and_a_single_unit_the_lowest)
{
    const size_t lengths[] = {8, 3, 5};
    struct run *holes[COUNT(lengths)];
    char *places[COUNT(lengths)];
    start_with_dirty_units(FRAME_UNITS);
    for (size_t i = 0; i < COUNT(holes); i++) {
        holes[i] = take_units(lengths[i]);
        places[i] = holes[i]->start;
        take_units(1);
    }
    for (size_t i = 0; i < COUNT(holes); i++)
        mtp_pages_give(holes[i], 0, YOUNG);
    CHECK(take_units(4)->start == places[2]);
    CHECK(take_units(3)->start == places[1]);
    CHECK(take_units(1)->start == places[0]);
}

CASE(runs, free_neighbours_join)
{
    char *first = start_with_dirty_units(12);
    struct run *left = take_units(4), *middle = take_units(4), *right = take_units(4);
    mtp_pages_give(left, 0, YOUNG);
    mtp_pages_give(right, 0, YOUNG);
    mtp_pages_give(middle, 0, YOUNG);
    CHECK(take_units(12)->start == first);
    CHECK_EQ(mtp_totals.committed, 12 * UNIT_BYTES);
}

CASE(runs, dirty_units_are_taken_before_lower_clean_ones)
{
    start();
    struct run *low = take_units(4), *high = take_units(4);
    char *dirty = high->start;
    mtp_pages_give(low, 0, YOUNG);
    mtp_surplus_release_all();
    mtp_pages_give(high, 0, YOUNG);
    CHECK(take_units(1)->start == dirty);
}

CASE(runs, one_grows_in_place_as_far_as_its_neighbour)
{
    start();
    struct run *run = take_units(8);
    take_units(1);
    CHECK(mtp_pages_resize(run, 2 * UNIT_BYTES) == run);
    CHECK_EQ(mtp_surplus_count(), 6 * UNIT_BYTES);
    CHECK(!mtp_pages_resize(run, 9 * UNIT_BYTES));
    CHECK(mtp_pages_resize(run, 8 * UNIT_BYTES) == run);
    CHECK_EQ(mtp_surplus_count(), 0);
}

CASE(runs, are_mappings_if_too_long_or_too_aligned)
{
    start();
    CHECK(!take_units(LONGEST_IN_ZONE / UNIT_BYTES)->is_mapping);
    CHECK(take_units(LONGEST_IN_ZONE / UNIT_BYTES + 1)->is_mapping);
    CHECK(!take((struct run_request){.bytes = UNIT_BYTES, .alignment = FRAME_BYTES})->is_mapping);
    CHECK(take((struct run_request){.bytes = UNIT_BYTES, .alignment = 4 * MIB})->is_mapping);
}

/* ---- Zeroes and release ---- */

CASE(runs, a_zeroed_one_is_zero_over_dirty_and_clean_units_alike)
{
    char *first = start_with_dirty_units(3);
    struct run *low = take_units(1), *middle = take_units(1), *high = take_units(1);
    memset(first, 0xff, 3 * UNIT_BYTES);
    mtp_pages_give(middle, 0, YOUNG);
    mtp_surplus_release_all();
    mtp_pages_give(low, 0, YOUNG);
    mtp_pages_give(high, 0, YOUNG);
    struct run *run =
        take((struct run_request){.bytes = 5 * UNIT_BYTES, .alignment = 1, .zeroed = true});
    CHECK(run->start == first && is_zero(first, run->bytes));
}

CASE(runs, a_release_takes_the_highest_frames_and_no_more_than_it_needs)
{
    char *first = start_with_dirty_units(4 * FRAME_UNITS);
    release_some(FRAME_BYTES);
    CHECK_EQ(mtp_surplus_count(), 3 * FRAME_BYTES);
    CHECK(mtpool_owns(first) && !mtpool_owns(first + 3 * FRAME_BYTES));
    check_units(take_units(3 * FRAME_UNITS), 3 * FRAME_BYTES, 1);
}

CASE(runs, the_surplus_is_what_exceeds_the_allowance)
{
    mtp_settings_set(MTPOOL_OPT_RETAIN, 2 * FRAME_BYTES);
    start_with_dirty_units(6 * FRAME_UNITS);
    for (int i = 0; i < 2; i++) {
        mtp_surplus_after_return();
        CHECK_EQ(mtp_surplus_count(), 2 * FRAME_BYTES);
    }
}

CASE(runs, only_what_lay_unused_for_a_whole_lap_is_old)
{
    start_with_dirty_units(4 * FRAME_UNITS);
    CHECK(!mtp_surplus_step(&(size_t){current_lap() * STOPS_PER_LAP}, SIZE_MAX));
    size_t hand = mtp_surplus_start_lap();
    mtp_pages_give(take_units(FRAME_UNITS), 0, YOUNG);
    while (mtp_surplus_step(&hand, SIZE_MAX))
        continue;
    CHECK_EQ(mtp_surplus_count(), FRAME_BYTES);
}

CASE(runs, a_release_inside_one_spares_the_rest_of_it)
{
    start();
    struct run *run = take_units(3);
    char *middle = run->start + UNIT_BYTES;
    fill(run->start, UNIT_BYTES, 1);
    fill(middle, UNIT_BYTES, 2);
    fill(middle + UNIT_BYTES, UNIT_BYTES, 3);
    CHECK(mtp_huge_make_hole(middle, UNIT_BYTES));
    CHECK(is_zero(middle, UNIT_BYTES));
    CHECK(holds(run->start, UNIT_BYTES, 1) && holds(middle + UNIT_BYTES, UNIT_BYTES, 3));
}
