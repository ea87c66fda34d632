/* Memory comes back by itself, with default settings and no trim. The figures are the system's. */
#include "work.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define SPIKE (460 * MIB)

CASE(memory, a_small_program_stays_small)
{
    start_measuring();
    for (size_t size = 8; size <= 128; size += 8)
        CHECK(chain_new(10 * size, size));
    CHECK_LE(growth(), 512 * KIB);
}

CASE(memory, a_buckets_second_span_is_paged_in_at_once)
{
    skip_if(madvise(nullptr, 0, 23) != 0, "the kernel has no MADV_POPULATE_WRITE");
    start_measuring();
    for (size_t size = 16; size <= 128; size += 16)
        CHECK(chain_new(80 * KIB, size));
    CHECK_LE(8 * 2 * 60 * KIB, growth());
}

CASE(memory, blocks_carry_no_header)
{
    start_measuring();
    for (size_t size = 16; size <= 128; size += 16)
        CHECK(chain_new(32 * MIB, size));
    CHECK_LE(growth(), 256 * MIB / 100 * 102);
}

CASE(memory, a_freed_spike_goes_back)
{
    start_measuring();
    struct link *spike = chain_new(SPIKE, 128);
    CHECK_LE(SPIKE, growth());
    chain_free(spike);
    CHECK_LE(growth(), 15 * MIB);
}

/* Frees a spike in random order, but for 200 blocks. */
static void leave_scattered_survivors()
{
    size_t count = SPIKE / 128, bytes = count * sizeof(void *);
    void **blocks =
        (void **)mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t random = 1;
    for (size_t i = 0; i < count; i++) {
        size_t place = random_below(&random, i + 1);
        blocks[i] = blocks[place];
        blocks[place] = chain_new(128, 128);
    }
    for (size_t i = 200; i < count; i++)
        door_free(blocks[i]);
    munmap((void *)blocks, bytes);
}

CASE(memory, scattered_survivors_pin_only_their_spans)
{
    start_measuring();
    leave_scattered_survivors();
    CHECK_LE(growth(), 50 * MIB);
}

static void needs_huge_pages()
{
    start_measuring();
    skip_if(access("/sys/kernel/mm/transparent_hugepage", F_OK) != 0, "no huge pages here");
}

CASE(memory, scattered_records_of_two_blocks_do_not_pin_their_spans)
{
    enum { RECORDS = 1 << 19, ODD_STEP = 100003 };
    void *(*records)[2] = calloc(RECORDS, sizeof *records);
    CHECK(records);
    for (size_t i = 0; i < RECORDS; i++)
        CHECK((records[i][0] = mtpool_alloc(64)) && (records[i][1] = mtpool_alloc(64)));
    for (size_t i = 0; i < RECORDS; i++)
        mtpool_free_batch(64, 2, records[(uint64_t)i * ODD_STEP % RECORDS]);
    CHECK_LE(stats_now().committed_bytes, 16 * MIB);
    free((void *)records);
}

CASE(memory, released_parts_of_huge_pages_are_not_filled_in_again)
{
    needs_huge_pages();
    struct link *heap[128];
    for (size_t i = 0; i < COUNT(heap); i++)
        heap[i] = chain_new(MIB / 2, 128);
    CHECK_LE(48 * MIB, bytes_advised_as_huge());
    for (size_t i = 0; i < COUNT(heap); i++)
        chain_free(heap[i]->next);
    mtpool_trim();
    CHECK_LE(bytes_advised_as_huge(), 16 * MIB);
}

CASE(memory, huge_pages_can_be_turned_off)
{
    needs_huge_pages();
    set_option(MTPOOL_OPT_HUGEPAGES, 0);
    CHECK(chain_new(32 * MIB, 128));
    CHECK_EQ(bytes_advised_as_huge(), 0);
}

CASE(memory, one_sizes_pages_serve_the_next)
{
    start_measuring();
    for (size_t size = 48; size <= 128; size += 16) {
        struct link *phase = chain_new(128 * MIB, size);
        CHECK_LE(growth(), 128 * MIB / 100 * 105);
        chain_free(phase);
    }
}

/* Threads that overlap make a peak, whose spans the last threads' cached blocks then pin. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void warm_in_turn()
{
    pthread_mutex_lock(&turn);
    warm_every_bucket();
    pthread_mutex_unlock(&turn);
}

CASE(memory, parked_threads_hold_little)
{
    start_measuring();
    struct crowd crowd = crowd_park(1000, warm_in_turn, nullptr);
    CHECK_LE(stats_now().cached_bytes, mtpool_get_option(MTPOOL_OPT_CACHE_BYTES));
    CHECK_LE(growth(), 1000 * 50 * KIB);
    crowd_wake_and_join(crowd);
}

static void grow_long_lists_in_turn()
{
    pthread_mutex_lock(&turn);
    for (size_t size = 8; size <= 128; size += 8)
        for (int i = 0; i < 10; i++)
            chain_free(chain_new(2000 * size, size));
    pthread_mutex_unlock(&turn);
}

CASE(memory, a_trim_releases_the_arrays_of_parked_threads)
{
    start_measuring();
    skip_if(sysconf(_SC_PAGESIZE) > 4096, "arrays share pages here");
    set_option(MTPOOL_OPT_CACHE_BYTES, 256 * MIB); /* so that every thread's lists do grow */
    set_option(MTPOOL_OPT_BACKGROUND, 0); /* it could be paging a frame in during the trim */
    struct crowd crowd = crowd_park(40, grow_long_lists_in_turn, warm_every_bucket);
    mtpool_trim();
    CHECK_LE(growth(), 40 * 50 * KIB);
    crowd_wake_and_join(crowd);
    check_nothing_stranded();
}

CASE(memory, parked_threads_stay_within_a_small_budget)
{
    set_option(MTPOOL_OPT_CACHE_BYTES, 128 * KIB);
    struct crowd crowd = crowd_park(scaled(200), warm_every_bucket, nullptr);
    CHECK_LE(stats_now().cached_bytes, 128 * KIB);
    crowd_wake_and_join(crowd);
}

CASE(memory, what_trim_reports_is_gone_from_resident_memory)
{
    start_measuring();
    for (int i = 0; i < 3; i++)
        chain_free(chain_new(32 * MIB, 64));
    size_t before = resident_bytes(), committed = stats_now().committed_bytes;
    size_t released = mtpool_trim();
    CHECK_LE(MIB, released);
    CHECK_EQ(stats_now().committed_bytes, committed - released);
    /* A span counts as a whole, though the last ones were only partly written. */
    CHECK_LE(resident_bytes() + released, before + 2 * MIB);
    CHECK_LE(growth(), MIB);
}

static size_t count_mappings()
{
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    size_t lines = 0;
    for (int c; (c = getc(maps)) != EOF;)
        lines += c == '\n';
    fclose(maps);
    return lines;
}

/* The worst case for the kernel: full huge pages alternate with ones that are partly released. At
 * this rate the usual vm.max_map_count, 65,530, is reached only by a heap of over 60 GiB. */
CASE(memory, a_fragmented_heap_takes_few_mappings)
{
    start_measuring();
    size_t before = count_mappings();
    static struct link *heap[4096];
    for (size_t i = 0; i < COUNT(heap); i++)
        heap[i] = chain_new(128 * KIB, 128);
    for (size_t i = 0; i < COUNT(heap); i++)
        if (i / 32 % 2)
            chain_free(heap[i]->next);
    mtpool_trim();
    CHECK_LE(count_mappings() - before, COUNT(heap) * 128 * KIB / MIB);
}

/* musl's malloc, which is the first level there, takes a fifth page for a block of four. */
#ifdef __GLIBC__
#define PAGES_FOR_16_KIB 4
#else
#define PAGES_FOR_16_KIB 5
#endif

CASE(memory, a_small_address_space_is_used_well_and_then_reused)
{
    needs_true_memory_figures();
    size_t allowance = 64 * MIB, bytes;
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){allowance, allowance}) == 0);
    const size_t sizes[] = {64, 112, 16 * KIB, 32};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        struct link *chain = chain_until_refused(sizes[i], &bytes);
        CHECK_LE(allowance / 4 * 3, sizes[i] == 16 * KIB ? bytes / 4 * PAGES_FOR_16_KIB : bytes);
        chain_free(chain);
    }
}

/* This limit counts writable mappings, touched or not, as strict overcommit does. */
CASE(memory, little_is_mapped_beyond_what_is_used)
{
    needs_true_memory_figures();
    size_t allowance = 64 * MIB, bytes;
    CHECK(setrlimit(RLIMIT_DATA, &(struct rlimit){allowance, allowance}) == 0);
    chain_free(chain_until_refused(64, &bytes));
    CHECK_LE(allowance / 4 * 3, bytes);
    churn();
}

/* madvise cannot take locked pages back, so they keep what was written to them. */
CASE(memory, locked_pages_are_not_taken_for_zero_or_for_released)
{
    needs_true_memory_figures();
    churn();
    skip_if(mlockall(MCL_FUTURE) != 0, "may not lock memory");
    struct link *chain = chain_new(2 * MIB, 64);
    for (struct link *link = chain; link; link = link->next)
        fill(link + 1, 64 - sizeof *link, 1);
    errno = EDOM;
    chain_free(chain);
    CHECK(errno == EDOM);
    size_t before = resident_bytes(), released = mtpool_trim();
    CHECK_LE(resident_bytes() + released, before + MIB);
    for (size_t i = 0; i < 2 * MIB / 96; i++) {
        void *block = door_calloc(1, 96);
        CHECK(block && is_zero(block, 96));
    }
}
