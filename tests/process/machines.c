/* Other machines, as the stand-in presents them: page sizes, address spaces and CPUs. */
#include "stand_in.h"

#include "../../lib/base/cpu.h"

static void churn_often(size_t)
{
    for (size_t i = 0; i < scaled(100); i++)
        churn();
}

/* Survivors sit next to every page that is released, so a release that takes too much shows. */
static void exercise()
{
    struct link *heap[200];
    for (size_t i = 0; i < COUNT(heap); i++) {
        heap[i] = chain_new(100 * KIB, 32 + i % 4 * 32);
        CHECK(mtpool_owns(heap[i]));
        fill(heap[i] + 1, 16, i);
    }
    for (size_t i = 0; i < COUNT(heap); i++)
        chain_free(heap[i]->next);
    mtpool_trim();
    on_threads(3, churn_often);
    for (size_t i = 0; i < COUNT(heap); i++) {
        CHECK(holds(heap[i] + 1, 16, i));
        mtpool_free(heap[i]);
    }
    check_nothing_live();
}

static void with_pages_of(size_t bytes)
{
    stand_in.page_bytes = bytes;
    set_option(MTPOOL_OPT_BATCH, 1500); /* arrays that are mappings of their own, of odd length */
    exercise();
    check_nothing_stranded();
}

CASE(machine, with_16_kib_pages)
{
    with_pages_of(16 * KIB);
}

CASE(machine, with_64_kib_pages)
{
    with_pages_of(64 * KIB);
}

static void needs_free_choice_of_addresses()
{
    skip_if(SANITIZED || sizeof(void *) < 8, "the address space is spoken for");
}

static void with_mappings_from(uint64_t address, uint64_t stride)
{
    needs_free_choice_of_addresses();
    stand_in.next_address = (uintptr_t)address;
    stand_in.stride = (uintptr_t)stride;
    exercise();
    check_nothing_stranded();
}

CASE(machine, that_ignores_hints_and_never_aligns)
{
    with_mappings_from((1ULL << 40) + 4 * KIB, 12 * KIB);
}

CASE(machine, that_maps_across_4_gib)
{
    with_mappings_from((1ULL << 32) - 9 * MIB, 0);
}

CASE(machine, that_scatters_mappings_far_apart)
{
    with_mappings_from(1ULL << 36, (1ULL << 37) + 4 * KIB);
}

static void with_address_bits(unsigned bits)
{
    needs_free_choice_of_addresses();
    stand_in.top_address = (uintptr_t)((1ULL << bits) - MIB);
    exercise();
    check_nothing_stranded();
}

CASE(machine, with_39_bit_addresses)
{
    with_address_bits(39);
}

/* Such a kernel keeps the stack, and every mapping, below 48 bits unless a hint is above. */
CASE(machine, with_52_bit_addresses)
{
    with_address_bits(48);
    CHECK_LE(stand_in.highest_hint, (uintptr_t)(1ULL << 48));
    CHECK(!mtpool_owns((void *)((uintptr_t)chain_new(8, 8) + (uintptr_t)(1ULL << 51))));
}

CASE(machine, with_sparse_cpu_numbers_that_change_at_every_call)
{
    set_option(MTPOOL_OPT_SHARDS, 7);
    stand_in.cpu_step = 97;
    exercise();
    check_nothing_stranded();
}

/* Otherwise it would leave partly used spans and huge pages in every shard. */
CASE(machine, that_moves_a_lone_thread_about_leaves_it_in_one_shard)
{
    stand_in.cpu_step = 1;
    serve_every_size();
    for (size_t size = 16; size <= MIB; size *= 4) {
        chain_free(chain_new(2 * MIB, size));
        churn();
        mtpool_trim();
    }
    CHECK_EQ(mtp_shard_count(), 1);
    on_threads(1, churn_often);
    CHECK_LE(2, mtp_shard_count());
}
