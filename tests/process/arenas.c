/* Arenas, against a model that is a stack of blocks, cleanups and marks. */
#include "work.h"

#include <stdio.h>

enum { MOST = 3000 };

static uint64_t seed = 1;
static mtpool_arena *arena;
static size_t limit;

static struct entry {
    enum { BLOCK, CLEANUP, MARK, MOVED } kind;
    char *block;
    size_t size;
    mtpool_arena_mark mark;
} entries[MOST];
static size_t depth, cleaned_down_to;

static size_t any_size()
{
    return random_below(&seed, (size_t)8 << (random_below(&seed, 20) ? random_below(&seed, 8)
                                                                     : random_below(&seed, 18)));
}

static void check_blocks()
{
    for (size_t i = 0; i < depth; i++)
        CHECK(entries[i].kind != BLOCK || has_stamp(entries[i].block, entries[i].size, i));
}

/* Only the limit may refuse, and only what would not fit. */
static bool add_block(char *block, size_t size, size_t alignment)
{
    if (!block) {
        CHECK(errno == ENOMEM && limit > 0);
        CHECK_LE(limit, mtpool_arena_bytes(arena) + size + alignment + 32);
        return false;
    }
    CHECK(is_aligned(block, alignment));
    stamp(block, size, depth);
    entries[depth++] = (struct entry){BLOCK, block, size, {}};
    return true;
}

static size_t natural_alignment(size_t size)
{
    return size > 0 && size % 16 == 0 ? 16 : 8;
}

static void allocate()
{
    size_t size = any_size(), alignment = (size_t)1 << random_below(&seed, 14);
    size_t way = random_below(&seed, 8);
    if (way == 0) {
        add_block(mtpool_arena_aligned_alloc(arena, alignment, size), size, alignment);
    } else if (way == 1) {
        char *block = mtpool_arena_calloc(arena, 1, size);
        CHECK(!block || is_zero(block, size));
        add_block(block, size, natural_alignment(size));
    } else {
        add_block(way == 2 ? (mtpool_arena_alloc)(arena, size) : mtpool_arena_alloc(arena, size),
                  size, natural_alignment(size));
    }
}

/* Any block, which then counts as the newest. */
static void resize()
{
    size_t i = depth, size = any_size();
    while (i > 0 && (i == depth || random_below(&seed, 4)))
        i--;
    if (i == depth || entries[i].kind != BLOCK)
        return;
    char *block = mtpool_arena_realloc(arena, entries[i].block, entries[i].size, size);
    CHECK(!block || has_stamp(block, size < entries[i].size ? size : entries[i].size, i));
    if (add_block(block, size, natural_alignment(size)))
        entries[i].kind = MOVED;
}

/* Cleanups come newest first, while every block is still whole. */
static void clean_up(void *context)
{
    size_t i = (size_t)((struct entry *)context - entries);
    CHECK(i < cleaned_down_to && entries[i].kind == CLEANUP);
    entries[cleaned_down_to = i].kind = MOVED;
    CHECK(entries[depth - 1].kind != BLOCK ||
          has_stamp(entries[depth - 1].block, entries[depth - 1].size, depth - 1));
    mtpool_arena *other = mtpool_arena_create(0);
    CHECK(other && mtpool_arena_alloc(other, 5000));
    mtpool_arena_destroy(other);
}

/* Past the top is a reset. */
static void go_back_to(size_t i)
{
    check_blocks();
    cleaned_down_to = depth;
    if (i < depth)
        mtpool_arena_rewind(arena, entries[i].mark);
    else
        mtpool_arena_reset(arena);
    size_t kept = i < depth ? i + 1 : 0;
    CHECK(kept > 0 ? mtpool_arena_bytes(arena) <= entries[i].size
                   : mtpool_arena_bytes(arena) <= 2 * KIB);
    CHECK_LE(kept, cleaned_down_to);
    while (depth > kept)
        CHECK(entries[--depth].kind != CLEANUP);
}

static void step()
{
    size_t choice = random_below(&seed, 1000), i = random_below(&seed, depth + 1);
    if (choice == 0 || depth == MOST)
        go_back_to(depth);
    else if (choice < 100 && i < depth && entries[i].kind == MARK)
        go_back_to(i);
    else if (choice < 130)
        entries[depth++] =
            (struct entry){MARK, nullptr, mtpool_arena_bytes(arena), mtpool_arena_save(arena)};
    else if (choice < 160 && mtpool_arena_defer(arena, clean_up, &entries[depth]) == 0)
        entries[depth++].kind = CLEANUP;
    else if (choice < 300)
        resize();
    else
        allocate();
    CHECK(limit == 0 || mtpool_arena_bytes(arena) <= limit);
}

static void follow_the_model()
{
    const size_t limits[] = {0, 1, 3000, 100 * KIB, 2 * MIB};
    for (size_t i = 0; i < COUNT(limits); i++) {
        CHECK((arena = mtpool_arena_create(limit = limits[i])));
        for (size_t left = scaled(15000); left > 0; left--)
            step();
        CHECK_LE(mtpool_arena_bytes(arena), stats_now().live_bytes + stats_now().live_bytes / 4);
        go_back_to(depth);
        mtpool_arena_destroy(arena);
    }
    check_nothing_stranded();
}

CASE(arena, follows_the_model)
{
    follow_the_model();
}

CASE(arena, follows_the_model_with_every_size)
{
    serve_every_size();
    follow_the_model();
}

CASE(arena, follows_the_model_in_debug_mode)
{
    set_option(MTPOOL_OPT_DEBUG, 1);
    follow_the_model();
}

CASE(arena, follows_the_model_on_malloc)
{
    set_option(MTPOOL_OPT_FORCE_MALLOC, 1);
    follow_the_model();
}

/* ---- Limits ---- */

static size_t fill_up(size_t size)
{
    size_t bytes = 0;
    while (mtpool_arena_alloc(arena, size))
        bytes += size;
    CHECK(errno == ENOMEM);
    return bytes;
}

static bool give_up(size_t)
{
    return false;
}

CASE(arena, can_be_filled_to_within_a_tenth_of_its_limit_without_the_handler)
{
    mtpool_set_oom_handler(give_up);
    for (limit = 4 * KIB; limit <= 8 * MIB; limit = limit * 7 / 2) {
        for (size_t size = 8; size <= limit / 20; size = (size * 3 / 2 + 7) / 8 * 8) {
            arena = mtpool_arena_create(limit);
            size_t bytes = fill_up(size);
            CHECK_LE(limit - limit / 10, bytes);
            CHECK_LE(bytes, limit);
            CHECK_LE(stats_now().live_bytes, limit + limit / 2);
            mtpool_arena_destroy(arena);
        }
    }
    CHECK_EQ(stats_now().oom_calls, 0);
}

CASE(arena, counts_towards_both_limits_of_the_process_and_runs_the_handler)
{
    const mtpool_option limits[] = {MTPOOL_OPT_LIMIT, MTPOOL_OPT_RESIDENT_LIMIT};
    mtpool_set_oom_handler(give_up);
    for (size_t i = 0; i < COUNT(limits); i++) {
        set_option(limits[i], 8 * MIB);
        arena = mtpool_arena_create(0);
        size_t bytes = fill_up(96);
        CHECK(bytes > 7 * MIB && bytes <= 8 * MIB && bytes <= stats_now().live_bytes);
        CHECK_EQ(stats_now().oom_calls, i + 1);
        mtpool_arena_reset(arena);
        CHECK(mtpool_arena_alloc(arena, MIB));
        CHECK_EQ(stats_now().first_level_bytes, 0);
        mtpool_arena_destroy(arena);
        set_option(limits[i], 0);
    }
}

/* ---- Single calls ---- */

#define CHECK_FAILS(error, call) CHECK((errno = 0, !(call)) && errno == (error))

CASE(arena, refuses_bad_requests_and_goes_on)
{
    size_t most = unknown(SIZE_MAX);
    arena = mtpool_arena_create(0);
    char *first = mtpool_arena_strdup(arena, "first");
    for (size_t less = 0; less < 80; less++) {
        CHECK_FAILS(ENOMEM, mtpool_arena_alloc(arena, most - less));
        CHECK_FAILS(ENOMEM, mtpool_arena_aligned_alloc(arena, 64, most - less));
        CHECK_FAILS(ENOMEM, mtpool_arena_realloc(arena, first, 6, most - less));
    }
    CHECK_FAILS(ENOMEM, mtpool_arena_calloc(arena, most / 2 + 2, 2));
    CHECK_FAILS(ENOMEM, MTPOOL_ARENA_NEW_ARRAY(arena, uint64_t, most / 8 + 2));
    CHECK_FAILS(ENOMEM, mtpool_arena_aligned_alloc(arena, most / 2 + 1, 8));
    CHECK_FAILS(EINVAL, mtpool_arena_aligned_alloc(arena, 0, 8));
    CHECK_FAILS(EINVAL, mtpool_arena_aligned_alloc(arena, 24, 8));
    CHECK((char *)MTPOOL_ARENA_NEW(arena, uint64_t) == first + 8 && strcmp(first, "first") == 0);
    CHECK(mtpool_arena_alloc(arena, 0) != mtpool_arena_alloc(arena, 0));
    mtpool_arena_destroy(arena);
    mtpool_arena_destroy(nullptr);
    check_nothing_live();
}

CASE(arena, prints_text_of_every_length_wherever_the_room_ends)
{
    static char expected[10000];
    arena = mtpool_arena_create(0);
    for (int width = 0; width < (int)sizeof expected - 10; width += 1 + width / 2100 * 50) {
        snprintf(expected, sizeof expected, "%*d", width, width);
        char *text = mtpool_arena_printf(arena, "%*d", width, width);
        char *copy = mtpool_arena_strdup(arena, text);
        CHECK(strcmp(text, expected) == 0 && strcmp(copy, expected) == 0 && copy != text);
        mtpool_arena_reset(arena);
    }
}

CASE(arena, a_large_block_leaves_the_present_chunk_in_use)
{
    arena = mtpool_arena_create(0);
    uintptr_t small = (uintptr_t)mtpool_arena_alloc(arena, 16);
    CHECK(mtpool_arena_alloc(arena, 100 * KIB));
    CHECK_EQ((uintptr_t)mtpool_arena_alloc(arena, 16), small + 16);
}

CASE(arena, the_last_block_grows_in_place_and_growing_blocks_leave_few_copies)
{
    arena = mtpool_arena_create(0);
    char *first = mtpool_arena_alloc(arena, 10), *blocks[50] = {nullptr};
    CHECK(mtpool_arena_realloc(arena, first, 10, 1000) == first);
    for (size_t size = 0; size < 200 * KIB; size += 1000)
        for (size_t i = 0; i < COUNT(blocks); i++)
            CHECK((blocks[i] = mtpool_arena_realloc(arena, blocks[i], size, size + 1000)));
    CHECK_LE(mtpool_arena_bytes(arena), COUNT(blocks) * 220 * KIB);
    for (size_t i = 0; i < COUNT(blocks); i++)
        CHECK(mtpool_arena_realloc(arena, blocks[i], 200 * KIB, 10));
    CHECK_LE(mtpool_arena_bytes(arena), MIB);
}

static bool allocate_in_handler(size_t)
{
    set_option(MTPOOL_OPT_LIMIT, 0);
    return mtpool_arena_alloc(arena, 40 * KIB) != nullptr;
}

CASE(arena, the_handler_may_use_it_in_the_middle_of_a_realloc)
{
    arena = mtpool_arena_create(0);
    void *block = mtpool_arena_alloc(arena, 200 * KIB);
    set_option(MTPOOL_OPT_LIMIT, MIB);
    mtpool_set_oom_handler(allocate_in_handler);
    CHECK(mtpool_arena_realloc(arena, block, 200 * KIB, 900 * KIB));
    CHECK_EQ(mtpool_arena_bytes(arena), 942 * KIB);
    mtpool_arena_destroy(arena);
    check_nothing_stranded();
}

static void serve_a_request()
{
    arena = mtpool_arena_create(0);
    for (int i = 0; i < 500; i++)
        CHECK(mtpool_arena_alloc(arena, 64));
    mtpool_arena_destroy(arena);
}

CASE(arena, one_for_each_request_does_not_visit_the_pool)
{
    for (int i = 0; i < 100; i++)
        serve_a_request();
    mtpool_stats before = stats_now();
    for (int i = 0; i < 100; i++)
        serve_a_request();
    CHECK_EQ(stats_now().refills + stats_now().flushes, before.refills + before.flushes);
}

static void add_to_it(size_t)
{
    CHECK(mtpool_arena_alloc(arena, 20 * KIB));
}

CASE(arena, passes_from_thread_to_thread)
{
    arena = mtpool_arena_create(0);
    on_threads(1, add_to_it);
    on_threads(1, add_to_it);
    mtpool_arena_destroy(arena);
    check_nothing_stranded();
}
