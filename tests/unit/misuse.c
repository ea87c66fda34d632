/* Each misuse is a case of subjects/misuse.c, which prints the address that it is about to misuse,
 * and "returned" if the faulty call does. It then sends every block back to the pool. */
#include "unit.h"

#include <signal.h>
#include <stdio.h>

enum moment { AT_THE_CALL, BY_THE_END };

static void assert_stopped(struct run run, const char *fault, enum moment moment)
{
    cr_assert_eq(run.signal, SIGABRT, "status %d, signal %d\n%s", run.status, run.signal, run.err);
    char line[128];
    snprintf(line, sizeof line, "mtpool: %s: %.*s\n", fault, (int)strcspn(run.out, "\n"), run.out);
    cr_assert_str_eq(run.err, line, "expected %sbut got %s", line, run.err);
    if (moment == AT_THE_CALL)
        assert_lacks(run.out, "returned");
    run_free(&run);
}

static void assert_caught(const char *name, const char *mode, const char *fault, enum moment moment)
{
    assert_stopped(RUN_SUBJECT(name, mode), fault, moment);
}

#define CAUGHT_IN_DEBUG_MODE(name, fault, moment)                                                  \
    TEST(misuse_in_debug_mode, name)                                                               \
    {                                                                                              \
        assert_caught("misuse/" #name, "MTPOOL_DEBUG=1", fault, moment);                           \
    }

/* Debug mode catches all of these at the call. */
#define CAUGHT(name, fault, moment)                                                                \
    CAUGHT_IN_DEBUG_MODE(name, fault, AT_THE_CALL)                                                 \
    TEST(misuse, name)                                                                             \
    {                                                                                              \
        assert_caught("misuse/" #name, nullptr, fault, moment);                                    \
    }

#define MIDDLE "pointer into the middle of a block"

CAUGHT(double_free, "double free", AT_THE_CALL)
CAUGHT(double_sized_free, "double free", AT_THE_CALL)
CAUGHT(double_free_after_others, "double free", AT_THE_CALL)
CAUGHT(double_free_after_a_flush, "double free", AT_THE_CALL)
CAUGHT(double_free_on_another_thread, "double free", AT_THE_CALL)
CAUGHT(double_free_in_a_batch, "double free", AT_THE_CALL)
CAUGHT(double_free_of_an_object, "double free", AT_THE_CALL)
CAUGHT(double_free_of_a_bounded_object, "double free", AT_THE_CALL)
CAUGHT(double_free_of_an_overwritten_block, "double free", BY_THE_END)
CAUGHT(double_free_in_a_rising_run, "double free", BY_THE_END)
CAUGHT(double_free_in_a_falling_run, "double free", BY_THE_END)
CAUGHT(double_free_after_a_trim, "double free", BY_THE_END)
CAUGHT(realloc_after_free, "double free", AT_THE_CALL)
CAUGHT(realloc_in_place_after_free, "double free", AT_THE_CALL)
CAUGHT(double_free_before_a_second_destruct, "double free", AT_THE_CALL)
CAUGHT(middle_of_a_block, MIDDLE, BY_THE_END)
CAUGHT(middle_of_a_block_sized, MIDDLE, BY_THE_END)
CAUGHT(middle_of_an_object, MIDDLE, BY_THE_END)
CAUGHT(wrong_object_pool, "wrong object pool", BY_THE_END)
CAUGHT(block_into_an_object_pool, "wrong object pool", BY_THE_END)
CAUGHT(object_as_a_block, "wrong object pool", BY_THE_END)
CAUGHT(wrong_pool_of_large_objects, "wrong object pool", BY_THE_END)
CAUGHT(block_into_a_pool_of_large_objects, "wrong object pool", BY_THE_END)
CAUGHT(size_too_small, "wrong size", BY_THE_END)
CAUGHT(size_too_large, "wrong size", BY_THE_END)
CAUGHT(first_level_size_for_a_pool_block, "wrong size", BY_THE_END)
CAUGHT(pool_size_for_a_first_level_block, "wrong size", BY_THE_END)

CAUGHT_IN_DEBUG_MODE(double_free_of_a_large_block, "double free", AT_THE_CALL)
CAUGHT_IN_DEBUG_MODE(not_a_block_at_all, "invalid pointer", AT_THE_CALL)
CAUGHT_IN_DEBUG_MODE(write_past_an_odd_size, "write past the end", AT_THE_CALL)
CAUGHT_IN_DEBUG_MODE(write_past_the_end, "write past the end", AT_THE_CALL)
CAUGHT_IN_DEBUG_MODE(write_past_the_end_of_an_object, "write past the end", AT_THE_CALL)
CAUGHT_IN_DEBUG_MODE(write_past_the_end_of_a_large_block, "write past the end", AT_THE_CALL)
CAUGHT_IN_DEBUG_MODE(write_after_free, "write after free", BY_THE_END)
CAUGHT_IN_DEBUG_MODE(write_after_free_in_a_span_that_has_emptied, "write after free", BY_THE_END)
CAUGHT_IN_DEBUG_MODE(write_after_free_of_a_large_block, "write after free", BY_THE_END)

static void assert_caught_at_size(const char *name, size_t size, const char *mode,
                                  const char *fault, enum moment moment)
{
    char bytes[64];
    snprintf(bytes, sizeof bytes, "MISUSED_BYTES=%zu", size);
    assert_stopped(RUN_SUBJECT(name, "MTPOOL_MAX_BYTES=all", bytes, mode), fault, moment);
}

#define CAUGHT_AT_SIZE(kind, size, name, fault, moment)                                            \
    TEST(misuse, name##_of_##kind)                                                                 \
    {                                                                                              \
        assert_caught_at_size("misuse/" #name, size, nullptr, fault, moment);                      \
        assert_caught_at_size("misuse/" #name, size, "MTPOOL_DEBUG=1", fault, AT_THE_CALL);        \
    }

#define CAUGHT_AT_EVERY_SIZE(name, fault, moment)                                                  \
    CAUGHT_AT_SIZE(a_string, 1000, name, fault, moment)                                            \
    CAUGHT_AT_SIZE(a_buffer, 100 * KIB, name, fault, moment)                                       \
    CAUGHT_AT_SIZE(a_run, MIB, name, fault, moment)                                                \
    CAUGHT_AT_SIZE(a_mapping, 33 * MIB, name, fault, moment)

CAUGHT_AT_EVERY_SIZE(any_double_free, "double free", AT_THE_CALL)
CAUGHT_AT_EVERY_SIZE(any_double_free_on_another_thread, "double free", AT_THE_CALL)
CAUGHT_AT_EVERY_SIZE(any_realloc_after_free, "double free", AT_THE_CALL)
CAUGHT_AT_EVERY_SIZE(any_pointer_near_the_start, MIDDLE, BY_THE_END)
CAUGHT_AT_EVERY_SIZE(any_pointer_to_the_middle, MIDDLE, BY_THE_END)
CAUGHT_AT_EVERY_SIZE(any_size_too_small, "wrong size", BY_THE_END)
CAUGHT_AT_EVERY_SIZE(any_size_too_large, "wrong size", BY_THE_END)
CAUGHT_AT_EVERY_SIZE(any_size_for_a_small_block, "wrong size", BY_THE_END)

TEST(misuse_in_debug_mode, a_write_past_the_end_of_any_size)
{
    const size_t sizes[] = {1000, 4 * KIB, 100 * KIB, MIB, 33 * MIB};
    for (size_t i = 0; i < COUNT(sizes); i++)
        assert_caught_at_size("misuse/any_write_past_the_end", sizes[i], "MTPOOL_DEBUG=1",
                              "write past the end", AT_THE_CALL);
}

TEST(misuse_in_debug_mode, a_write_after_free_of_a_run_when_it_is_next_handed_out)
{
    assert_caught_at_size("misuse/any_write_after_free", MIB, "MTPOOL_DEBUG=1", "write after free",
                          AT_THE_CALL);
}

TEST(misuse_in_debug_mode, not_a_block_at_all_when_the_pool_serves_every_size)
{
    assert_stopped(
        RUN_SUBJECT("misuse/not_a_block_at_all", "MTPOOL_MAX_BYTES=all", "MTPOOL_DEBUG=1"),
        "invalid pointer", AT_THE_CALL);
}

CAUGHT(mark_of_the_last_arena_at_that_address, "stale mark", AT_THE_CALL)
CAUGHT(mark_from_before_a_reset, "stale mark", AT_THE_CALL)
CAUGHT_IN_DEBUG_MODE(mark_that_was_rewound_past, "stale mark", AT_THE_CALL)
CAUGHT_IN_DEBUG_MODE(write_after_a_rewind, "write after free", AT_THE_CALL)
CAUGHT_IN_DEBUG_MODE(write_after_a_reset, "write after free", AT_THE_CALL)
CAUGHT_IN_DEBUG_MODE(write_after_an_arena_is_destroyed, "write after free", AT_THE_CALL)

TEST(misuse, stray_writes_cannot_corrupt_the_lists)
{
    struct run run = RUN_SUBJECT("misuse/scribble_on_free_blocks", nullptr);
    assert_exit(&run, 0);
    run_free(&run);
}

TEST(misuse, a_leak_goes_unmentioned)
{
    struct run run = RUN_SUBJECT("work/leak", nullptr);
    assert_exit(&run, 0);
    cr_assert_str_empty(run.err);
    run_free(&run);
}

TEST(misuse_in_debug_mode, leaks_are_counted_by_bucket_at_exit)
{
    struct run run = RUN_SUBJECT("work/leak", "MTPOOL_DEBUG=1");
    assert_exit(&run, 0);
    assert_contains(run.err, "mtpool: leak: 3 blocks of 24 bytes\n");
    assert_contains(run.err, "mtpool: leak: 2 blocks of 64 bytes\n");
    run_free(&run);
}

TEST(misuse_in_debug_mode, a_correct_program_hears_nothing)
{
    struct run run = RUN_SUBJECT("work/every_event", "MTPOOL_DEBUG=1");
    assert_exit(&run, 0);
    cr_assert_str_empty(run.err);
    run_free(&run);
}
