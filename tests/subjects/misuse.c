/* Programs with one fault each. unit/misuse.c says what must happen to them. */
#include "../process/work.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

static char *announce(void *address)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    printf("0x%" PRIxPTR "\n", (uintptr_t)address);
    fflush(stdout);
    return (char *)unknown((uintptr_t)address);
}

static void returned()
{
    puts("returned");
    fflush(stdout);
    mtpool_trim();
}

#define MISUSE(name)                                                                               \
    static void name();                                                                            \
    CASE(misuse, name)                                                                             \
    {                                                                                              \
        name();                                                                                    \
        returned();                                                                                \
    }                                                                                              \
    static void name()

/* A live neighbour holds the page. */
static char *freed_block()
{
    CHECK(mtpool_alloc(32));
    char *block = announce(mtpool_alloc(32));
    mtpool_free(block);
    return block;
}

static mtpool_objpool *new_pool(size_t max)
{
    return mtpool_objpool_create(&(mtpool_objpool_config){.size = 32, .max = max});
}

MISUSE(double_free)
{
    mtpool_free(freed_block());
}

MISUSE(double_sized_free)
{
    mtpool_free_sized(freed_block(), 32);
}

MISUSE(double_free_after_others)
{
    struct link *others = chain_new(1000 * 32, 32);
    char *block = freed_block();
    chain_free(others);
    mtpool_free(block);
}

MISUSE(double_free_after_a_flush)
{
    char *block = freed_block();
    mtpool_thread_flush();
    mtpool_free(block);
}

static char *freed_here;

static void free_again(size_t)
{
    mtpool_free(freed_here);
}

MISUSE(double_free_on_another_thread)
{
    freed_here = freed_block();
    on_threads(1, free_again);
}

MISUSE(double_free_in_a_batch)
{
    void *block = announce(mtpool_alloc(32));
    mtpool_free_batch(32, 3, (void *[]){block, mtpool_alloc(32), block});
}

static void free_object_twice(mtpool_objpool *pool)
{
    CHECK(mtpool_objpool_alloc(pool));
    char *object = announce(mtpool_objpool_alloc(pool));
    mtpool_objpool_free(pool, object);
    mtpool_objpool_free(pool, object);
}

MISUSE(double_free_of_an_object)
{
    free_object_twice(new_pool(0));
}

MISUSE(double_free_of_a_bounded_object)
{
    free_object_twice(new_pool(10));
}

MISUSE(double_free_of_an_overwritten_block)
{
    char *block = freed_block();
    memset(block, 0, 32);
    mtpool_free(block);
}

/* Neighbours that are flushed in order go back a word of the bitmap at a time. This run takes two
 * words, and the block that is free already has lost its mark. */
static void free_a_run_with_a_free_block(bool rising)
{
    char *run[96];
    set_option(MTPOOL_OPT_BATCH, 128);
    CHECK(mtpool_alloc(32));
    for (size_t i = 0; i < COUNT(run); i++)
        run[i] = mtpool_alloc(32);
    char *block = announce(run[70]);
    mtpool_free(block);
    mtpool_thread_flush();
    memset(block, 0, 32);
    for (size_t i = 0; i < COUNT(run); i++)
        mtpool_free(run[rising ? i : COUNT(run) - 1 - i]);
}

MISUSE(double_free_in_a_rising_run)
{
    free_a_run_with_a_free_block(true);
}

MISUSE(double_free_in_a_falling_run)
{
    free_a_run_with_a_free_block(false);
}

MISUSE(double_free_after_a_trim)
{
    char *block = announce(mtpool_alloc(32));
    mtpool_free(block);
    mtpool_trim();
    mtpool_free(block);
}

MISUSE(realloc_after_free)
{
    CHECK(mtpool_realloc(freed_block(), 64));
}

MISUSE(realloc_in_place_after_free)
{
    CHECK(mtpool_realloc(freed_block(), 30));
}

static void destruct_once(void *object, void *)
{
    static void *last;
    CHECK(object != last);
    last = object;
}

MISUSE(double_free_before_a_second_destruct)
{
    free_object_twice(
        mtpool_objpool_create(&(mtpool_objpool_config){.size = 32, .destruct = destruct_once}));
}

static mtpool_objpool *new_pool_of_large_objects()
{
    return mtpool_objpool_create(&(mtpool_objpool_config){.size = 20 * KIB, .initial = 2});
}

MISUSE(double_free_of_a_large_block)
{
    char *block = announce(mtpool_alloc(1000));
    mtpool_free(block);
    mtpool_free(block);
}

MISUSE(not_a_block_at_all)
{
    static size_t not_a_block[8];
    mtpool_free(announce(&not_a_block[4]));
}

MISUSE(wrong_pool_of_large_objects)
{
    mtpool_objpool *right = new_pool_of_large_objects();
    mtpool_objpool_free(new_pool_of_large_objects(), announce(mtpool_objpool_alloc(right)));
}

MISUSE(block_into_a_pool_of_large_objects)
{
    mtpool_objpool_free(new_pool_of_large_objects(), announce(mtpool_alloc(32)));
}

MISUSE(middle_of_a_block)
{
    mtpool_free(announce((char *)mtpool_alloc(48) + 16));
}

MISUSE(middle_of_a_block_sized)
{
    mtpool_free_sized(announce((char *)mtpool_alloc(48) + 8), 48);
}

MISUSE(middle_of_an_object)
{
    mtpool_objpool *pool = new_pool(0);
    mtpool_objpool_free(pool, announce((char *)mtpool_objpool_alloc(pool) + 8));
}

MISUSE(wrong_object_pool)
{
    mtpool_objpool *right = new_pool(0), *wrong = new_pool(0);
    CHECK(mtpool_objpool_alloc(wrong));
    mtpool_objpool_free(wrong, announce(mtpool_objpool_alloc(right)));
}

MISUSE(block_into_an_object_pool)
{
    mtpool_objpool_free(new_pool(0), announce(mtpool_alloc(32)));
}

MISUSE(object_as_a_block)
{
    mtpool_free(announce(mtpool_objpool_alloc(new_pool(0))));
}

static void free_with_size(size_t real, size_t said)
{
    mtpool_free(mtpool_alloc(said));
    mtpool_free_sized(announce(mtpool_alloc(real)), said);
}

MISUSE(size_too_small)
{
    free_with_size(64, 32);
}

MISUSE(size_too_large)
{
    free_with_size(64, 65);
}

MISUSE(first_level_size_for_a_pool_block)
{
    free_with_size(64, 1000);
}

MISUSE(pool_size_for_a_first_level_block)
{
    free_with_size(1000, 64);
}

static void overflow(size_t size)
{
    char *block = announce(mtpool_alloc(size));
    block[mtpool_usable_size(block)] = 0;
    mtpool_free(block);
}

MISUSE(write_past_the_end)
{
    overflow(32);
}

MISUSE(write_past_the_end_of_a_large_block)
{
    overflow(1000);
}

MISUSE(write_past_the_end_of_an_object)
{
    mtpool_objpool *pool = new_pool(0);
    char *object = announce(mtpool_objpool_alloc(pool));
    object[32] = 0;
    mtpool_objpool_free(pool, object);
}

MISUSE(write_after_free)
{
    freed_block()[20] = 0;
    CHECK(chain_new(MIB, 32));
}

MISUSE(write_after_free_in_a_span_that_has_emptied)
{
    char *block = announce(mtpool_alloc(72));
    mtpool_free(block);
    block[30] = 0;
    CHECK(chain_new(MIB, 72));
}

MISUSE(write_after_free_of_a_large_block)
{
    char *block = announce(mtpool_alloc(1000));
    mtpool_free(block);
    block[500] = 0;
    mtpool_free(mtpool_alloc(1000));
}

MISUSE(write_past_an_odd_size)
{
    char *block = announce(mtpool_alloc(27));
    block[27] = 0;
    mtpool_free(block);
}

/* Both kinds at once: the write runs off a live block, over free ones, cached and not. */
MISUSE(scribble_on_free_blocks)
{
    char *first = announce(mtpool_alloc(32));
    chain_free(chain_new(1000 * 32, 32));
    memset(first, 0x41, 1000 * 32);
    for (int i = 0; i < 100; i++)
        churn();
    chain_free(chain_new(MIB, 32));
    mtpool_free(first);
    check_nothing_stranded();
}

/* ---- Blocks of the size in MISUSED_BYTES, with MTPOOL_MAX_BYTES=all ---- */

static size_t misused_bytes()
{
    const char *bytes = getenv("MISUSED_BYTES");
    return bytes ? strtoul(bytes, nullptr, 10) : 1000;
}

/* A live neighbour holds the pages. */
static char *any_block()
{
    CHECK(mtpool_alloc(misused_bytes()));
    return mtpool_alloc(misused_bytes());
}

static char *any_freed_block()
{
    char *block = announce(any_block());
    mtpool_free(block);
    return block;
}

MISUSE(any_double_free)
{
    mtpool_free(any_freed_block());
}

MISUSE(any_double_free_on_another_thread)
{
    freed_here = any_freed_block();
    on_threads(1, free_again);
}

MISUSE(any_realloc_after_free)
{
    CHECK(mtpool_realloc(any_freed_block(), 2 * misused_bytes()));
}

MISUSE(any_pointer_near_the_start)
{
    mtpool_free(announce(any_block() + 16));
}

MISUSE(any_pointer_to_the_middle)
{
    mtpool_free(announce(any_block() + misused_bytes() / 32 * 16));
}

MISUSE(any_size_too_small)
{
    free_with_size(misused_bytes(), 64);
}

MISUSE(any_size_too_large)
{
    free_with_size(misused_bytes(), 2 * misused_bytes());
}

MISUSE(any_size_for_a_small_block)
{
    free_with_size(64, misused_bytes());
}

MISUSE(any_write_past_the_end)
{
    overflow(misused_bytes());
}

MISUSE(any_write_after_free)
{
    any_freed_block()[misused_bytes() / 2] = 1;
    CHECK(mtpool_alloc(misused_bytes()));
}

/* ---- Arenas ---- */

/* Nothing asks for that memory again, so it is found at exit. */
static void write_after(void (*end)(mtpool_arena *arena, mtpool_arena_mark mark))
{
    mtpool_arena *arena = mtpool_arena_create(0);
    mtpool_arena_mark mark = mtpool_arena_save(arena);
    char *block = announce(mtpool_arena_alloc(arena, 40));
    end(arena, mark);
    *block = 1;
    exit(0);
}

static void reset_arena(mtpool_arena *arena, mtpool_arena_mark)
{
    mtpool_arena_reset(arena);
}

static void destroy_arena(mtpool_arena *arena, mtpool_arena_mark)
{
    mtpool_arena_destroy(arena);
}

MISUSE(write_after_a_rewind)
{
    write_after(mtpool_arena_rewind);
}

MISUSE(write_after_a_reset)
{
    write_after(reset_arena);
}

MISUSE(write_after_an_arena_is_destroyed)
{
    write_after(destroy_arena);
}

MISUSE(mark_from_before_a_reset)
{
    mtpool_arena *arena = (void *)announce(mtpool_arena_create(0));
    mtpool_arena_mark mark = mtpool_arena_save(arena);
    mtpool_arena_reset(arena);
    mtpool_arena_rewind(arena, mark);
}

MISUSE(mark_that_was_rewound_past)
{
    mtpool_arena *arena = (void *)announce(mtpool_arena_create(0));
    mtpool_arena_mark outer = mtpool_arena_save(arena);
    CHECK(mtpool_arena_alloc(arena, 8));
    mtpool_arena_mark inner = mtpool_arena_save(arena);
    mtpool_arena_rewind(arena, outer);
    CHECK(mtpool_arena_alloc(arena, 8));
    mtpool_arena_rewind(arena, inner);
}

MISUSE(mark_of_the_last_arena_at_that_address)
{
    mtpool_arena *arena = mtpool_arena_create(0);
    mtpool_arena_mark mark = mtpool_arena_save(arena);
    mtpool_arena_destroy(arena);
    mtpool_arena_rewind((void *)announce(mtpool_arena_create(0)), mark);
}
