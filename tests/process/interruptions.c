/* Races, made certain: another thread acts while a call is about to map or release pages. */
#include "stand_in.h"

/* ---- No global lock is held for a mapping or a release, or these would hang ---- */

static struct link *others_chain;

static void allocate(size_t)
{
    others_chain = chain_new(3 * MIB, 128);
}

static void allocate_on_another_thread()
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

static void allocate_on_an_even_cpu()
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

static void (*latecomers_body)(size_t number);
static _Atomic pid_t latecomers_id;

static void come_late(size_t number)
{
    latecomers_id = thread_id();
    latecomers_body(number);
}

/* The other thread may have to wait for the release, so this lets it get only as far as it can. */
static void start_on_another_thread(void (*body)(size_t number))
{
    end_if_stuck();
    latecomers_body = body;
    latecomer = crowd_start(1, come_late);
    while (!latecomers_id)
        let_others_run();
    wait_until_blocked(latecomers_id);
}

/* A live block keeps a trim from unmapping the chunk, so that it releases the pages instead. */
static struct link *anchor;

static void leave_free_pages(size_t bytes)
{
    anchor = chain_new(16, 16);
    chain_free(chain_new(bytes, 128));
}

static void check_only_the_anchor_is_left()
{
    chain_free(anchor);
    check_nothing_stranded();
}

static void use_a_block(size_t)
{
    chain_free(chain_new(128, 128));
}

static void run_out_on_another_thread()
{
    refuse_always(MMAP);
    start_on_another_thread(use_a_block);
}

CASE(interrupted, a_release_by_a_request_that_needs_its_spans)
{
    leave_free_pages(256 * KIB);
    interrupt_system_call(run_out_on_another_thread);
    mtpool_trim();
    CHECK(latecomer.members);
    crowd_join(latecomer);
}

static void fork_and_check(size_t)
{
    in_child(check_only_the_anchor_is_left);
}

static void fork_on_another_thread()
{
    start_on_another_thread(fork_and_check);
}

CASE(interrupted, a_release_by_a_fork)
{
    leave_free_pages(1536 * KIB);
    interrupt_system_call(fork_on_another_thread);
    mtpool_trim();
    CHECK(latecomer.members);
    crowd_join(latecomer);
}

/* The release also covers spans that were never committed, which the other thread must not get. */
CASE(interrupted, a_release_by_another_threads_growth)
{
    leave_free_pages(256 * KIB);
    interrupt_system_call(allocate_on_another_thread);
    CHECK_LE(256 * KIB, mtpool_trim());
    check_and_free(others_chain, 3 * MIB);
    check_only_the_anchor_is_left();
}

static void trim(size_t)
{
    mtpool_trim();
}

/* Free spans are always somewhere on their way to the system, and there are no others to be had. */
CASE(interrupted, requests_by_releases_at_any_moment)
{
    leave_free_pages(MIB);
    refuse_always(MMAP);
    struct crowd trimmer = crowd_repeat(1, trim);
    for (size_t i = 0; i < scaled(300); i++)
        chain_free(chain_new(512 * KIB, 128));
    crowd_stop(trimmer);
    refuse_nothing();
    check_only_the_anchor_is_left();
}

/* ---- Nor is a shard's ---- */

static struct link *survivors;

static void use_the_same_spans(size_t)
{
    chain_free(survivors);
    others_chain = chain_new(3 * MIB, 128);
}

static void use_them_on_another_thread()
{
    on_threads(1, use_the_same_spans);
}

/* The span that is being swept loses its last block meanwhile. */
CASE(interrupted, a_sweep_by_frees_and_refills_in_its_shard)
{
    end_if_stuck();
    set_option(MTPOOL_OPT_SHARDS, 1);
    struct link *chain = chain_new(2 * MIB, 128);
    for (size_t i = 0; chain; i++) {
        struct link *link = chain;
        chain = link->next;
        if (i % 256 == 0)
            link->next = survivors, survivors = link;
        else
            mtpool_free(link);
    }
    interrupt_system_call(use_them_on_another_thread);
    mtpool_trim();
    check_and_free(others_chain, 3 * MIB);
    check_nothing_stranded();
}
