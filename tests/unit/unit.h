/* Criterion gives each test a fresh process, so each starts before the first allocation. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include "support/common.h"
#include "support/run.h"

#include <errno.h>
#include <unistd.h>

#define TEST(suite, name) Test(suite, name, .timeout = 120)

/* For a promise that also holds in debug mode, under forced malloc and past 128 bytes. */
#define TEST_EVERY_MODE(suite, name)                                                               \
    static void suite##_##name##_body();                                                           \
    TEST(suite, name)                                                                              \
    {                                                                                              \
        suite##_##name##_body();                                                                   \
    }                                                                                              \
    TEST_WITH(MTPOOL_OPT_DEBUG, suite, name##_in_debug_mode, suite##_##name##_body)                \
    TEST_WITH(MTPOOL_OPT_FORCE_MALLOC, suite, name##_on_malloc, suite##_##name##_body)             \
    TEST_UP_TO(SIZE_MAX, suite, name##_for_every_size, suite##_##name##_body)                      \
    TEST_UP_TO(3000, suite, name##_up_to_3000, suite##_##name##_body)                              \
    static void suite##_##name##_body()

#define TEST_WITH(option, suite, name, body)                                                       \
    TEST(suite, name)                                                                              \
    {                                                                                              \
        set_option(option, 1);                                                                     \
        body();                                                                                    \
        if ((option) == MTPOOL_OPT_DEBUG)                                                          \
            close(STDERR_FILENO); /* the list of leaks at exit is not for the log */               \
    }

#define TEST_UP_TO(max_bytes, suite, name, body)                                                   \
    TEST(suite, name)                                                                              \
    {                                                                                              \
        set_option(MTPOOL_OPT_MAX_BYTES, max_bytes);                                               \
        body();                                                                                    \
    }

#define assert_size(actual, expected) assert_size_at(__LINE__, #actual, (actual), (expected))
#define assert_nothing_live() assert_size(stats_now().live_bytes, 0)
#define assert_fails_with(error, call)                                                             \
    cr_assert((errno = 0, unknown((uintptr_t)(call)) == 0) && errno == (error), "%s: errno %d",    \
              #call, errno)

/* The program of subjects/subjects.c and misuse.c, whose cases are watched from outside. */
#define RUN_SUBJECT(name, ...)                                                                     \
    RUN(.argv = LIST(BUILT("tests/subjects/subjects"), name), .env = LIST(__VA_ARGS__))

static inline void assert_size_at(int line, const char *what, size_t actual, size_t expected)
{
    cr_assert(actual == expected, "line %d: %s is %zu, not %zu", line, what, actual, expected);
}

static inline void set_option(mtpool_option option, size_t value)
{
    cr_assert_eq(mtpool_set_option(option, value), 0);
}

/* Allocates until that fails or `most` are got, and returns how many there are. */
static inline size_t allocate_up_to(size_t most, size_t size, void **blocks)
{
    size_t count = 0;
    while (count < most && (blocks[count] = mtpool_alloc(size)))
        count++;
    return count;
}

static inline void free_each(size_t count, void **blocks)
{
    for (size_t i = 0; i < count; i++)
        mtpool_free(blocks[i]);
}

/* Fails unless the blocks are aligned, and can all hold different contents at once. */
static inline void assert_apart(size_t count, void **blocks, size_t size, size_t alignment)
{
    for (size_t i = 0; i < count; i++) {
        cr_assert(is_aligned(blocks[i], alignment), "size %zu at %p", size, blocks[i]);
        fill(blocks[i], size, i);
    }
    for (size_t i = 0; i < count; i++)
        cr_assert(holds(blocks[i], size, i), "size %zu, block %zu", size, i);
}

#endif
