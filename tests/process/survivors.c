/* A few blocks outlive a spike. They keep their own pages, and no others. */
#include "work.h"

#include <unistd.h>

#define SPIKE (128 * MIB)

static struct {
    void *blocks[20000];
    size_t count, size;
} kept;

static size_t page_bytes()
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* Returns the most that the survivors' own pages can come to. */
static size_t thin_a_spike(size_t size, size_t one_in)
{
    start_measuring();
    struct link *spike = chain_new(SPIKE, size);
    for (struct link *link = spike; link; link = link->next)
        memset(link + 1, 1, size - sizeof *link);

    uint64_t random = 1;
    size_t pages = 0;
    kept.size = size;
    for (struct link *next; spike; spike = next) {
        next = spike->next;
        if (random_below(&random, one_in) > 0) {
            door_free(spike);
            continue;
        }
        CHECK(kept.count < COUNT(kept.blocks));
        uintptr_t start = (uintptr_t)spike, last = start + door_usable_size(spike) - 1;
        pages += last / page_bytes() - start / page_bytes() + 1;
        fill(spike, size, kept.count);
        kept.blocks[kept.count++] = spike;
    }
    return pages * page_bytes();
}

/* New blocks take the released pages, and must neither find them dirty nor harm a survivor. */
static void check_the_heap_is_whole()
{
    for (size_t i = 0; i < 4 * MIB / kept.size; i++) {
        void *block = door_calloc(1, kept.size);
        CHECK(block && is_zero(block, kept.size));
        memset(block, 1, kept.size);
    }
    for (size_t i = 0; i < kept.count; i++)
        CHECK(holds(kept.blocks[i], kept.size, i));
    check_heap();
}

static void check_only_their_pages_stay(size_t size, size_t one_in)
{
    size_t pinned = thin_a_spike(size, one_in);
    CHECK_LE(growth(), pinned + pinned / 2 + 44 * MIB);
    mtpool_trim();
    CHECK_LE(growth(), pinned + 6 * MIB);
    check_the_heap_is_whole();
}

CASE(survivors, of_small_blocks_keep_only_their_pages)
{
    check_only_their_pages_stay(128, 500);
}

CASE(survivors, that_straddle_pages_keep_both)
{
    check_only_their_pages_stay(112, 500);
}

CASE(survivors, of_cache_entries_keep_only_their_pages)
{
    serve_every_size();
    check_only_their_pages_stay(1100, 50);
}

CASE(survivors, of_buffers_keep_only_their_pages)
{
    serve_every_size();
    check_only_their_pages_stay(20 * KIB, 10);
}

/* ---- What the kernel holds, which resident size understates ---- */

CASE(survivors, do_not_hold_huge_pages_that_look_released)
{
    skip_if(page_bytes() != 4 * KIB, "huge pages have another size here");
    thin_a_spike(128, 5000);
    CHECK_LE(huge_pages_under(kept.blocks, kept.count) * 2 * MIB, 48 * MIB);
    mtpool_trim();
    CHECK_LE(huge_pages_under(kept.blocks, kept.count) * 2 * MIB, 16 * MIB);
}
