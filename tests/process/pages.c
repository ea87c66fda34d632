/* Only the pages that a program touches are resident, whatever the kernel is like. */
#include "stand_in.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE (4 * KIB)

static void start()
{
    serve_every_size();
    start_measuring();
    skip_if(getpagesize() != PAGE, "pages have another size here");
    stand_in.seconds = 1000;
}

static char *filled(size_t size)
{
    char *block = mtpool_alloc(size);
    CHECK(block);
    return memset(block, 1, size);
}

/* ---- Filled and sparse blocks, at random ---- */

struct kind {
    size_t size;
    enum { FILLED, USED_AT_ITS_END, CLEARED_AND_READ } use;
};

/* Returns the bytes of the pages that it writes to. */
static size_t make_block(struct kind kind)
{
    if (kind.use == FILLED)
        return mtpool_usable_size(filled(kind.size));
    volatile char *block =
        kind.use == CLEARED_AND_READ ? mtpool_calloc(1, kind.size) : mtpool_alloc(kind.size);
    CHECK(block);
    for (size_t at = 0; kind.use == CLEARED_AND_READ && at < kind.size; at += PAGE)
        CHECK(block[at] == 0);
    block[kind.size - 1] = 1;
    return 2 * PAGE; /* the library writes the first word */
}

static uint64_t seed;

static void check_a_random_mix()
{
    struct kind kinds[6];
    for (size_t i = 0; i < COUNT(kinds); i++) {
        bool is_read = random_below(&seed, 2);
        size_t least =
            i < 3 ? (size_t)16 << random_below(&seed, 18) : 16 * KIB << random_below(&seed, 12);
        kinds[i] = (struct kind){least + random_below(&seed, least), FILLED};
        if (i >= 3)
            kinds[i].use = is_read ? CLEARED_AND_READ : USED_AT_ITS_END;
    }
    size_t touched = 0, asked[COUNT(kinds)] = {};
    for (size_t goal = MIB / 4; goal <= 32 * MIB; goal += MIB / 4)
        for (size_t i = 0; i < COUNT(kinds); i++)
            for (; asked[i] < goal * (kinds[i].use == FILLED ? 1 : 4); asked[i] += kinds[i].size)
                touched += make_block(kinds[i]);
    CHECK_LE(growth(), touched + touched / 16 + 10 * MIB);
}

static void check_random_mixes()
{
    start();
    for (int round = 0; round < 8; round++, random_next(&seed))
        in_child(check_a_random_mix);
}

CASE(pages, that_are_never_touched_are_not_resident)
{
    check_random_mixes();
}

CASE(pages, nor_where_huge_pages_are_the_systems_default)
{
    seed = 2;
    stand_in.is_huge_by_default = true;
    check_random_mixes();
}

CASE(pages, nor_when_calloc_reuses_them)
{
    start();
    for (size_t size = 64 * KIB; size <= 64 * MIB; size *= 8) {
        for (int round = 0; round < 3; round++) {
            char *blocks[256];
            size_t count = size < MIB ? COUNT(blocks) / (size / (64 * KIB)) : 2;
            for (size_t i = 0; i < count; i++) {
                CHECK((blocks[i] = mtpool_calloc(1, size)) && blocks[i][size / 2] == 0);
                blocks[i][size / 2] = 1;
            }
            CHECK_LE(growth(), 5 * MIB);
            mtpool_free_batch(size, count, (void **)blocks);
        }
    }
}

CASE(pages, a_programs_own_advice_ends_with_its_block)
{
    start();
    for (size_t size = 8 * MIB; size <= 40 * MIB; size *= 5) {
        char *block = mtpool_alloc(size);
        skip_if(madvise(block + PAGE - (uintptr_t)block % PAGE, size - PAGE, MADV_HUGEPAGE) != 0,
                "no huge pages here");
        mtpool_free(block);
        CHECK_EQ(bytes_advised_as_huge(), 0);
    }
}

/* ---- Large blocks ---- */

CASE(pages, a_block_of_any_size_is_kept_and_reused)
{
    start();
    set_option(MTPOOL_OPT_RETAIN, 256 * MIB);
    mtpool_free(filled(48 * MIB));
    size_t faults = page_faults();
    for (size_t size = 48 * MIB; size > 40 * MIB; size -= MIB)
        mtpool_free(filled(size));
    CHECK_LE(page_faults() - faults, 100);
    CHECK(is_zero(mtpool_calloc(1, 44 * MIB), 44 * MIB));
    CHECK_EQ(stats_now().retained_bytes, 0);
}

CASE(pages, one_that_is_just_over_the_bound_loses_only_its_end)
{
    start();
    size_t faults = 0;
    for (int round = -10; round < 10; round++) {
        faults = round == 0 ? page_faults() : faults;
        mtpool_free(filled(32 * MIB + 64 * KIB));
    }
    CHECK_LE(page_faults() - faults, 10 * 100);
}

CASE(pages, what_replaces_a_full_block_may_be_huge_and_nothing_else)
{
    start();
    skip_if(madvise(nullptr, 0, MADV_HUGEPAGE) != 0, "no huge pages here");
    mtpool_free(mtpool_alloc(100 * MIB));
    char *block = filled(100 * MIB);
    CHECK_EQ(bytes_advised_as_huge(), 0);
    mtpool_free(block);
    block = filled(100 * MIB);
    CHECK_LE(64 * MIB, bytes_advised_as_huge());
    mtpool_free(block);
    stand_in.seconds += 2;
    CHECK(mtpool_alloc(100 * MIB));
    CHECK_EQ(bytes_advised_as_huge(), 0);
}

CASE(pages, equal_blocks_start_at_many_offsets_unless_they_are_aligned)
{
    start();
    for (size_t size = 4 * KIB; size <= 64 * MIB; size *= 4) {
        void *blocks[24];
        uint64_t lines = 0;
        for (size_t i = 0; i < COUNT(blocks); i++)
            lines |= 1ULL << (uintptr_t)(blocks[i] = mtpool_alloc(size)) % PAGE / 64;
        CHECK_LE(10, (size_t)__builtin_popcountll(lines));
        mtpool_free_batch(size, COUNT(blocks), blocks);
        CHECK(is_aligned(mtpool_aligned_alloc(PAGE, size), PAGE));
    }
}

CASE(pages, a_page_with_a_small_header_takes_little_more)
{
    start();
    for (size_t size = PAGE + 48; size < 2 * MIB; size = 2 * size - 48)
        CHECK_LE(mtpool_usable_size(mtpool_alloc(size)), size + size / 50);
}

CASE(pages, realloc_needs_addresses_for_the_new_size_alone_and_leaks_none)
{
    start();
    churn();
    size_t mapped = mapped_bytes();
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){mapped + 512 * MIB, RLIM_INFINITY}) == 0);
    char *block = mtpool_alloc(300 * MIB);
    CHECK(block);
    stamp(block, 300 * MIB, 1);
    CHECK((block = mtpool_realloc(block, 480 * MIB)) && !mtpool_realloc(block, 600 * MIB));
    CHECK(has_stamp(block, 300 * MIB, 1) && mtpool_owns(block + 480 * MIB - 1));
    mtpool_free(block);
    CHECK_LE(mapped_bytes(), mapped + 36 * MIB);
}

/* ---- What is given back really goes ---- */

static void do_nothing() {}

static void check_addresses_follow()
{
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){mapped_bytes() + 512 * MIB, RLIM_INFINITY}) == 0);
    chain_free(chain_new(400 * MIB, MIB));
    CHECK(mmap(nullptr, 440 * MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

CASE(given_back, addresses_follow_with_no_trim)
{
    start();
    check_addresses_follow();
}

CASE(given_back, and_at_once_beside_the_thread_if_addresses_are_limited)
{
    start();
    crowd_park(1, do_nothing, nullptr);
    check_addresses_follow();
}

static void *survivors[32];

static struct link *make_frames()
{
    return chain_new(COUNT(survivors) * 2 * MIB, 128);
}

static void leave_a_survivor_in_each(struct link *chain)
{
    for (size_t i = 0; chain; i++) {
        struct link *link = chain;
        chain = link->next;
        if (i % (2 * MIB / 128) == 0)
            survivors[i / (2 * MIB / 128)] = link;
        else
            mtpool_free(link);
    }
}

CASE(given_back, huge_pages_are_split_on_an_old_kernel)
{
    stand_in.is_old_kernel = true;
    start();
    leave_a_survivor_in_each(make_frames());
    mtpool_trim();
    CHECK_LE(huge_pages_under(survivors, COUNT(survivors)), 2);
}

CASE(given_back, a_trim_splits_those_that_a_child_had_shared)
{
    start();
    set_option(MTPOOL_OPT_RETAIN, 256 * MIB);
    leave_a_survivor_in_each(make_frames());
    int ends[2];
    CHECK(pipe(ends) == 0);
    if (fork() == 0)
        _exit(close(ends[1]) + (int)read(ends[0], ends, 1));
    mtpool_trim();
    CHECK(close(ends[1]) == 0 && wait(nullptr) > 0);
    mtpool_trim();
    CHECK_LE(huge_pages_under(survivors, COUNT(survivors)), 2);
}

CASE(given_back, what_was_locked_goes_once_it_is_not)
{
    start();
    churn();
    skip_if(mlockall(MCL_FUTURE) != 0 || !mtpool_alloc(20 * MIB), "may not lock so much memory");
    leave_a_survivor_in_each(make_frames());
    CHECK_LE(60 * MIB, stats_now().retained_bytes);
    CHECK(munlockall() == 0);
    chain_free(chain_new(128 * MIB, 64));
    CHECK_LE(stats_now().retained_bytes, 44 * MIB);
}

CASE(given_back, calloc_returns_zeroes_where_a_release_does_nothing)
{
    stand_in.ignores_releases = true;
    start();
    char *blocks[64];
    for (size_t i = 0; i < COUNT(blocks); i++)
        blocks[i] = filled(300 * KIB << i % 2);
    for (size_t i = 1; i < COUNT(blocks); i += 2)
        mtpool_free(blocks[i]);
    mtpool_trim();
    for (size_t i = 0; i < COUNT(blocks); i++)
        CHECK(is_zero(mtpool_calloc(1, 300 * KIB), 300 * KIB));
}

CASE(given_back, calloc_returns_zeroes_where_a_release_stops_at_a_locked_page)
{
    start();
    char *block = filled(MIB);
    CHECK(filled(300 * KIB));
    skip_if(mlock(block + MIB / 2, 1) != 0, "may not lock memory");
    mtpool_free(block);
    mtpool_trim();
    CHECK(is_zero(mtpool_calloc(1, MIB), MIB));
}

CASE(given_back, calloc_returns_zeroes_where_a_mapping_has_shrunk_and_grown)
{
    stand_in.ignores_releases = true;
    start();
    set_option(MTPOOL_OPT_RETAIN, 256 * MIB);
    mtpool_free(mtpool_realloc(filled(48 * MIB), 40 * MIB));
    CHECK(is_zero(mtpool_calloc(1, 48 * MIB), 48 * MIB));
}

CASE(given_back, a_trim_ends_when_frames_cannot_be_unmapped)
{
    start();
    end_if_stuck();
    char *low = filled(300 * KIB), *high = filled(8 * MIB);
    CHECK(filled(300 * KIB));
    mtpool_free(low);
    mtpool_free(high);
    refuse_always(MUNMAP);
    mtpool_trim();
    CHECK_LE(growth(), MIB);
}

CASE(given_back, frames_come_back_at_their_addresses_where_hints_need_room)
{
    stand_in.hints_need_room = true;
    start();
    skip_if(sizeof(void *) < 8, "the heap asks for no address here");
    char *blocks[16];
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT(blocks); i += 1U + (size_t)round) {
            blocks[i] = mtpool_aligned_alloc(2 * MIB, 2 * MIB);
            CHECK_LE((size_t)(blocks[i] - blocks[0]) + 64 * MIB, 128 * MIB);
        }
        for (size_t i = 2; i < COUNT(blocks); i += 2)
            mtpool_free(blocks[i]);
        mtpool_trim();
    }
}

/* ---- Huge pages that are slow to come ---- */

CASE(pages, a_threaded_process_takes_small_ones_while_huge_ones_are_slow)
{
    start();
    skip_if(madvise(nullptr, 0, MADV_HUGEPAGE) != 0, "no huge pages here");
    set_option(MTPOOL_OPT_BACKGROUND, 0);
    crowd_park(1, do_nothing, nullptr);
    stand_in.microseconds_per_fault = 3000;
    CHECK(chain_new(32 * MIB, 128));
    CHECK_EQ(bytes_advised_as_huge(), 4 * MIB);
    stand_in.microseconds_per_fault = 100;
    stand_in.seconds += 3;
    CHECK(chain_new(32 * MIB, 128));
    CHECK_LE(32 * MIB, bytes_advised_as_huge());
}
