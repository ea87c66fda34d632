#include "unit.h"

struct point {
    int x, y, z;
};

struct line {
    alignas(64) char bytes[64];
};

struct page {
    alignas(4096) char first;
};

struct message {
    alignas(32) size_t length;
    double values[];
};

TEST_EVERY_MODE(typed_macros, honour_the_size_and_alignment_of_the_type)
{
    for (size_t count = 0; count < 20; count++) {
        struct point *points = MTPOOL_NEW_ARRAY(struct point, count);
        struct line *lines = MTPOOL_NEW_ARRAY(struct line, count);
        struct page *page = MTPOOL_NEW(struct page);
        long double *number = MTPOOL_NEW(long double);
        cr_assert(mtpool_usable_size(points) >= count * sizeof *points);
        cr_assert(is_aligned(lines, 64) && is_aligned(page, 4096));
        cr_assert(is_aligned(number, alignof(long double)));
        fill(lines, count * sizeof *lines, count);
        MTPOOL_DELETE_ARRAY(points, count);
        MTPOOL_DELETE_ARRAY(lines, count);
        MTPOOL_DELETE(page);
        MTPOOL_DELETE(number);
    }
    mtpool_trim();
    assert_nothing_live();
}

TEST_EVERY_MODE(typed_macros, leave_room_for_a_flexible_array)
{
    for (size_t count = 0; count < 40; count++) {
        struct message *message = MTPOOL_NEW_FLEX(struct message, values, count);
        cr_assert(is_aligned(message, 32));
        cr_assert(mtpool_usable_size(message) >=
                  offsetof(struct message, values) + count * sizeof(double));
        mtpool_free(message);
    }
    assert_nothing_live();
}

TEST(typed_macros, refuse_a_count_that_overflows)
{
    assert_fails_with(ENOMEM, MTPOOL_NEW_ARRAY(struct line, unknown(SIZE_MAX / 64 + 2)));
    assert_fails_with(ENOMEM, MTPOOL_NEW_FLEX(struct message, values, unknown(SIZE_MAX / 8)));
}

TEST(typed_macros, evaluate_each_argument_once)
{
    size_t count = 3;
    struct point *points[] = {MTPOOL_NEW_ARRAY(struct point, count++), MTPOOL_NEW(struct point)};
    struct point **next = points;
    assert_size(count--, 4);
    MTPOOL_DELETE_ARRAY(*next++, count++);
    MTPOOL_DELETE(*next++);
    cr_assert(next == points + 2 && count == 4);
    assert_nothing_live();
}
