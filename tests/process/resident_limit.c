/* MTPOOL_RESIDENT_LIMIT: a fragmented heap stays inside its container. */
#include "work.h"

#define CAP (32 * MIB)

static void check_within_the_cap()
{
    mtpool_stats stats = stats_now();
    CHECK_LE(stats.committed_bytes + stats.first_level_bytes, CAP);
    CHECK_LE(stats.peak_committed_bytes, CAP);
}

/* Fills the heap, writes to it, and keeps one block in 16. Returns how much fitted. */
static size_t fill_and_thin(size_t size)
{
    size_t bytes, count = 0;
    struct link *chain = chain_until_refused(size, &bytes);
    for (struct link *link = chain; link; link = link->next)
        memset(link + 1, 1, size - sizeof *link);
    check_within_the_cap();
    for (struct link *next; chain; chain = next) {
        next = chain->next;
        if (count++ % 16 != 0)
            door_free(chain);
    }
    return bytes;
}

CASE(resident_limit, holds_as_the_heap_moves_from_size_to_size)
{
    serve_every_size();
    start_measuring();
    set_option(MTPOOL_OPT_RESIDENT_LIMIT, CAP);
    CHECK_LE(CAP / 10 * 9, fill_and_thin(MIB));
    for (size_t size = 64 * KIB; size >= 256; size /= 4) {
        CHECK_LE(CAP / 4, fill_and_thin(size));
        CHECK_LE(growth(), CAP + 2 * MIB);
    }
    check_heap();
    set_option(MTPOOL_OPT_RESIDENT_LIMIT, 0); /* gcov allocates at exit */
}

CASE(resident_limit, holds_when_swept_pages_are_used_again)
{
    serve_every_size();
    set_option(MTPOOL_OPT_RESIDENT_LIMIT, CAP);
    fill_and_thin(4 * KIB);
    size_t bytes;
    CHECK(chain_until_refused(MIB, &bytes) && bytes >= CAP / 2);
    chain_until_refused(4 * KIB, &bytes);
    check_within_the_cap();
    set_option(MTPOOL_OPT_RESIDENT_LIMIT, 0); /* gcov allocates at exit */
}

CASE(resident_limit, counts_both_levels_and_what_was_there_before)
{
    size_t bytes;
    struct link *before = chain_new(CAP / 4, 1000);
    set_option(MTPOOL_OPT_RESIDENT_LIMIT, CAP);
    struct link *small = chain_until_refused(64, &bytes);
    CHECK(bytes >= CAP / 2 && bytes <= CAP / 4 * 3 && !door_alloc(MIB));
    chain_free(small);
    chain_free(before);
    chain_free(chain_until_refused(10000, &bytes));
    CHECK(bytes >= CAP / 10 * 9 && bytes <= CAP);
}

static struct link *volatile entries; /* to a compiler, malloc calls nothing here */

static bool evict_all(size_t)
{
    CHECK_EQ(stats_now().retained_bytes, 0);
    bool had_any = entries;
    chain_free(entries);
    entries = nullptr;
    return had_any;
}

CASE(resident_limit, runs_the_handler_after_free_pages_have_gone_unless_nothing_could_help)
{
    serve_every_size();
    set_option(MTPOOL_OPT_RESIDENT_LIMIT, CAP);
    chain_free(chain_new(CAP / 4, 64));
    entries = chain_new(CAP / 2, 128);
    mtpool_set_oom_handler(evict_all);
    CHECK(!door_alloc(2 * CAP) && errno == ENOMEM && entries);
    CHECK(door_alloc(CAP / 4 * 3) && !entries);
    CHECK_EQ(stats_now().oom_calls, 1);
}

static void swing_at_the_cap(size_t number)
{
    for (size_t round = 0, bytes; round < scaled(10); round++)
        chain_free(chain_until_refused((size_t)4 * KIB << (number + round) % 9, &bytes));
}

CASE(resident_limit, holds_among_threads)
{
    serve_every_size();
    set_option(MTPOOL_OPT_RESIDENT_LIMIT, CAP);
    on_threads(4, swing_at_the_cap);
    CHECK_LE(stats_now().peak_committed_bytes, CAP + 2 * MIB);
    check_nothing_stranded();
}
