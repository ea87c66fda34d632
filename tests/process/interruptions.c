/* Races, made certain: another thread acts in each gap between the locks that a call takes. */
#include "stand_in.h"

#include <unistd.h>

static bool interrupted;

static void trim(size_t number)
{
    (void)number;
    mtpool_trim();
}

static void trim_on_another_thread(void)
{
    on_threads(1, trim);
    interrupted = true;
}

CASE(interrupted, an_object_pools_count_by_a_trim)
{
    mtpool_objpool *pool = mtpool_objpool_create(&(mtpool_objpool_config){.size = 32});
    for (int i = 0; i < 10; i++)
        CHECK(mtpool_objpool_alloc(pool));
    size_t gap = 0;
    do {
        mtpool_objpool_free(pool, mtpool_objpool_alloc(pool));
        interrupted = false;
        interrupt_after(++gap, trim_on_another_thread);
        CHECK_EQ(mtpool_objpool_count(pool), 10);
        interrupt_after(0, NULL);
    } while (interrupted);
    CHECK_LE(3, gap);
    mtpool_objpool_destroy(pool);
}

/* ---- No global lock is held for a mapping or a release, or these would hang ---- */

static struct link *others_chain;

static void allocate(size_t number)
{
    (void)number;
    others_chain = chain_new(3 * MIB, 128);
}

static void allocate_on_another_thread(void)
{
    on_threads(1, allocate);
}

/* A page that was released under its blocks would cut the chain short. */
static void check_and_free(struct link *chain, size_t bytes)
{
    for (const struct link *link = chain; link; link = link->next)
        bytes -= 128;
    CHECK_EQ(bytes, 0);
    chain_free(chain);
}

static void allocate_on_an_even_cpu(void)
{
    refuse(GETCPU, 0, 0);
    stand_in.cpu_step = 2;
    allocate_on_another_thread();
}

CASE(interrupted, a_mapping_by_another_shards_growth)
{
    /* A refusal reads as an odd CPU. */
    refuse_always(GETAFFINITY);
    refuse_always(GETCPU);
    set_option(MTPOOL_OPT_SHARDS, 2);
    interrupt_system_call(allocate_on_an_even_cpu);
    check_and_free(chain_new(3 * MIB, 128), 3 * MIB);
    check_and_free(others_chain, 3 * MIB);
    check_nothing_stranded();
}

static struct crowd latecomer;

/* The other thread cannot end before the release does; the sleep only lets it get that far. */
static void start_on_another_thread(void (*body)(size_t number))
{
    latecomer = crowd_start(1, body);
    usleep(50000);
}

static void use_a_block(size_t number)
{
    (void)number;
    chain_free(chain_new(128, 128));
}

static void run_out_on_another_thread(void)
{
    refuse_always(MMAP);
    start_on_another_thread(use_a_block);
}

CASE(interrupted, a_release_by_a_request_that_needs_its_spans)
{
    chain_free(chain_new(256 * KIB, 128));
    interrupt_system_call(run_out_on_another_thread);
    mtpool_trim();
    crowd_join(latecomer);
}

static void fork_and_check(size_t number)
{
    (void)number;
    in_child(check_nothing_stranded);
}

static void fork_on_another_thread(void)
{
    start_on_another_thread(fork_and_check);
}

CASE(interrupted, a_release_by_a_fork)
{
    chain_free(chain_new(1536 * KIB, 128));
    interrupt_system_call(fork_on_another_thread);
    mtpool_trim();
    crowd_join(latecomer);
}

/* The release also covers spans that were never committed, which the other thread must not get. */
CASE(interrupted, a_release_by_another_threads_growth)
{
    chain_free(chain_new(256 * KIB, 128));
    interrupt_system_call(allocate_on_another_thread);
    CHECK_LE(256 * KIB, mtpool_trim());
    check_and_free(others_chain, 3 * MIB);
    check_nothing_stranded();
}
