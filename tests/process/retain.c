/* Whenever a call returns, the free pages that are kept are within a bound. No time passes in any
 * of these, and nothing is called afterwards. */
#include "work.h"

#include <sys/mman.h>
#include <unistd.h>

#define SPIKE (SANITIZED || is_emulated() ? 48 * MIB : 96 * MIB)

/* Partly used spans, and the library's own records. */
#define SLACK (8 * MIB)

static void check_within_the_bound()
{
    mtpool_stats stats = stats_now();
    size_t in_use = stats.live_bytes + stats.cached_bytes, bound = 32 * MIB + in_use / 2;
    CHECK_LE(stats.retained_bytes, bound);
    CHECK_LE(stats.retained_bytes, stats.committed_bytes);
    CHECK_LE(stats.committed_bytes, in_use + in_use / 8 + bound + SLACK);
}

static struct link *spike;

static void make_spike(size_t size)
{
    spike = chain_new(SPIKE, size);
    for (struct link *link = spike; link; link = link->next)
        for (size_t offset = sizeof *link; offset < size; offset += 4 * KIB)
            ((volatile char *)link)[offset] = 1;
}

static void free_spike()
{
    chain_free(spike);
}

/* The first spike goes back at once. It is the later ones that a growing reserve would keep. */
static void check_spikes_go_back(size_t size)
{
    start_measuring();
    for (int i = 0; i < 3; i++) {
        make_spike(size);
        free_spike();
        CHECK_LE(growth(), 32 * MIB + SLACK);
    }
    check_within_the_bound();
}

CASE(bound, holds_after_repeated_spikes)
{
    check_spikes_go_back(128);
}

CASE(bound, holds_after_spikes_of_buffers)
{
    serve_every_size();
    check_spikes_go_back(20 * KIB);
}

CASE(bound, holds_after_spikes_of_runs)
{
    serve_every_size();
    check_spikes_go_back(MIB);
}

CASE(bound, holds_while_the_thread_that_freed_is_idle)
{
    start_measuring();
    for (int i = 0; i < 3; i++) {
        make_spike(128);
        struct crowd freer = crowd_park(1, free_spike, nullptr);
        CHECK_LE(growth(), 32 * MIB + SLACK);
        crowd_wake_and_join(freer);
    }
}

/* The highest pages go back first, and more than the bound lies below this one. */
CASE(bound, holds_although_a_freed_page_is_locked)
{
    start_measuring();
    make_spike(128);
    const struct link *locked = spike;
    for (size_t i = 0; i < 40 * MIB / 128; i++)
        locked = locked->next;
    skip_if(mlock(locked, 1) != 0, "may not lock memory");
    free_spike();
    CHECK_LE(growth(), 32 * MIB + SLACK);
    check_within_the_bound();
}

CASE(bound, holds_although_a_page_of_each_freed_run_is_locked)
{
    serve_every_size();
    start_measuring();
    char *runs[4];
    for (size_t i = 0; i < COUNT(runs); i++) {
        CHECK((runs[i] = door_alloc(30 * MIB)));
        memset(runs[i], 1, 30 * MIB);
        skip_if(mlock(runs[i] + 5 * MIB, 1) != 0, "may not lock memory");
    }
    for (size_t i = 0; i < COUNT(runs); i++)
        door_free(runs[i]);
    CHECK_LE(growth(), 32 * MIB + SLACK);
}

static void check_at_every_stage()
{
    for (int round = 0; round < 2; round++) {
        struct link *parts[24];
        for (size_t i = 0; i < COUNT(parts); i++)
            parts[i] = chain_new(SPIKE / COUNT(parts), 128);
        for (size_t i = 0; i < COUNT(parts); i++) {
            chain_free(parts[i * 7 % COUNT(parts)]);
            check_within_the_bound();
        }
    }
}

CASE(bound, holds_at_every_stage_of_a_fall)
{
    check_at_every_stage();
}

CASE(bound, is_for_all_shards_together)
{
    set_option(MTPOOL_OPT_SHARDS, 64);
    check_at_every_stage();
}

CASE(bound, falls_when_one_huge_block_is_freed)
{
    serve_every_size();
    void *huge = door_alloc(256 * MIB);
    CHECK(huge);
    for (int i = 0; i < 3; i++)
        chain_free(chain_new(SPIKE, 64 * KIB));
    door_free(huge);
    check_within_the_bound();
}

/* Frees the blocks that `goes` picks, and returns the others. */
static struct link *free_some(struct link *chain, bool (*goes)(uintptr_t address))
{
    struct link *kept = nullptr;
    for (struct link *next; chain; chain = next) {
        next = chain->next;
        if (goes((uintptr_t)chain))
            door_free(chain);
        else
            chain->next = kept, kept = chain;
    }
    return kept;
}

static bool is_past_first_page(uintptr_t address)
{
    return address % (64 * KIB) >= 4 * KIB;
}

static bool is_not_first_in_such_a_page(uintptr_t address)
{
    return is_past_first_page(address) && address % (4 * KIB) != 0;
}

CASE(bound, holds_when_a_few_late_frees_empty_many_pages)
{
    start_measuring();
    skip_if(getpagesize() != 4 * KIB, "pages have another size here");
    free_some(free_some(chain_new(SPIKE, 32), is_not_first_in_such_a_page), is_past_first_page);
    CHECK_LE(growth(), SPIKE / 16 * 3 / 2 + 32 * MIB + SLACK);
}

CASE(bound, falls_for_pages_in_spans_when_one_huge_block_is_freed)
{
    serve_every_size();
    void *huge = door_alloc(256 * MIB);
    CHECK(huge && free_some(chain_new(SPIKE, 128), is_past_first_page));
    door_free(huge);
    CHECK_LE(stats_now().retained_bytes, 32 * MIB + SPIKE / 16);
}

/* Cold pages go before hot ones, and a refill takes resident spans before swept ones. */
static void check_reuse_at_the_bound(size_t bytes, size_t size)
{
    serve_every_size();
    needs_true_memory_figures();
    CHECK(free_some(chain_new(SPIKE, 128), is_past_first_page));
    size_t faults = 0;
    for (int round = -10; round < 100; round++) {
        faults = round == 0 ? page_faults() : faults;
        struct link *chain = chain_new(bytes, size);
        memset(chain + 1, 1, size - sizeof *chain);
        chain_free(chain);
    }
    CHECK_LE(page_faults() - faults, 600);
}

CASE(bound, costs_a_small_working_set_no_page_faults)
{
    check_reuse_at_the_bound(MIB, 128);
}

CASE(bound, costs_a_buffer_that_comes_and_goes_no_page_faults)
{
    check_reuse_at_the_bound(2 * MIB, 2 * MIB);
}

CASE(bound, holds_for_object_pools)
{
    for (size_t max = 0; max <= SPIKE; max += SPIKE) {
        mtpool_objpool *pool =
            mtpool_objpool_create(&(mtpool_objpool_config){.size = KIB, .max = max});
        for (int round = 0; round < 2; round++) {
            for (size_t i = 0; i < SPIKE / KIB; i++)
                CHECK(mtpool_objpool_alloc(pool));
            (round ? mtpool_objpool_destroy : mtpool_objpool_reset)(pool);
            check_within_the_bound();
        }
    }
}

CASE(trim, finds_a_few_free_pages_in_an_object_pools_spans)
{
    enum { OBJECTS = 64 * 64 };
    static void *objects[OBJECTS];
    mtpool_objpool *pool = mtpool_objpool_create(&(mtpool_objpool_config){.size = KIB});
    for (size_t i = 0; i < OBJECTS; i++)
        CHECK((objects[i] = mtpool_objpool_alloc(pool)));
    mtpool_trim();
    size_t before = stats_now().committed_bytes, page = (size_t)getpagesize();
    skip_if(page > 8 * KIB, "a page is too much of a span");
    for (size_t i = 0; i < OBJECTS; i++)
        if ((uintptr_t)objects[i] % (64 * KIB) < 8 * KIB)
            mtpool_objpool_free(pool, objects[i]);
    mtpool_trim();
    CHECK_LE(stats_now().committed_bytes, before - before / 9);
    mtpool_objpool_destroy(pool);
}

/* ---- MTPOOL_RETAIN ---- */

CASE(retain, a_small_value_is_kept_to)
{
    for (size_t most = 0; most <= 8 * MIB; most += 4 * MIB) {
        set_option(MTPOOL_OPT_RETAIN, most);
        for (int i = 0; i < 3; i++)
            chain_free(chain_new(16 * MIB, 128));
        CHECK_LE(stats_now().retained_bytes, most);
        CHECK_LE(stats_now().committed_bytes, most + 4 * MIB);
    }
}

CASE(retain, a_large_value_keeps_a_spike_until_it_is_lowered)
{
    set_option(MTPOOL_OPT_RETAIN, 256 * MIB);
    chain_free(chain_new(48 * MIB, 128));
    CHECK_LE(44 * MIB, stats_now().retained_bytes);
    set_option(MTPOOL_OPT_RETAIN, SIZE_MAX);
    CHECK_LE(stats_now().retained_bytes, 33 * MIB);
    set_option(MTPOOL_OPT_RETAIN, MIB);
    CHECK_LE(stats_now().retained_bytes, MIB);
}

CASE(retain, does_not_hold_against_a_trim)
{
    set_option(MTPOOL_OPT_RETAIN, 256 * MIB);
    chain_free(chain_new(8 * MIB, 128));
    size_t retained = stats_now().retained_bytes;
    CHECK_LE(retained, mtpool_trim());
    CHECK_EQ(stats_now().retained_bytes, 0);
}
