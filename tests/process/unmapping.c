/* A trim leaves nothing behind: no span in an empty pool, and no addresses that others need. */
#include "work.h"

#include <sys/mman.h>
#include <sys/resource.h>

CASE(trim, leaves_no_span_in_emptied_object_pools)
{
    static void *objects[2000];
    mtpool_objpool *pools[200];
    for (size_t i = 0; i < COUNT(pools); i++) {
        pools[i] = mtpool_objpool_create(&(mtpool_objpool_config){.size = 64, .max = i % 2 * 5000});
        for (size_t j = 0; j < COUNT(objects); j++)
            CHECK((objects[j] = mtpool_objpool_alloc(pools[i])));
        for (size_t j = 0; j < COUNT(objects); j++)
            mtpool_objpool_free(pools[i], objects[j]);
    }
    check_nothing_stranded();
    for (size_t i = 0; i < COUNT(pools); i++) {
        CHECK(mtpool_objpool_alloc(pools[i]));
        mtpool_objpool_destroy(pools[i]);
    }
}

#define ALLOWANCE (&(struct rlimit){128 * MIB, 128 * MIB})

static void check_others_get_the_room()
{
    for (int round = 0; round < 2; round++) {
        chain_free(chain_new(80 * MIB, 128));
        mtpool_trim();
        void *room =
            mmap(nullptr, 80 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(room != MAP_FAILED);
        munmap(room, 80 * MIB);
    }
}

CASE(trim, makes_room_under_a_limit_on_address_space)
{
    needs_true_memory_figures();
    CHECK(setrlimit(RLIMIT_AS, ALLOWANCE) == 0);
    check_others_get_the_room();
}

CASE(trim, makes_room_under_a_limit_on_data)
{
    needs_true_memory_figures();
    CHECK(setrlimit(RLIMIT_DATA, ALLOWANCE) == 0);
    check_others_get_the_room();
}

CASE(trim, gives_back_locked_memory)
{
    start_measuring();
    churn();
    skip_if(mlockall(MCL_FUTURE) != 0, "may not lock memory");
    void *room = mmap(nullptr, 96 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    skip_if(room == MAP_FAILED, "may not lock so much memory");
    munmap(room, 96 * MIB);
    chain_free(chain_new(48 * MIB, 128));
    mtpool_trim();
    CHECK_LE(growth(), 16 * MIB);
}

/* Unsized frees are inline only within a window of addresses, which must not be used up. */
CASE(trim, unmapped_addresses_are_used_again)
{
    serve_every_size();
    needs_true_memory_figures();
    uintptr_t lowest = UINTPTR_MAX, highest = 0;
    for (int round = 0; round < 100; round++) {
        void *runs[8];
        for (size_t i = 0; i < COUNT(runs); i++) {
            uintptr_t address = (uintptr_t)(runs[i] = door_alloc(8 * MIB));
            CHECK(address);
            lowest = address < lowest ? address : lowest;
            highest = address > highest ? address : highest;
        }
        size_t mapped = mapped_bytes();
        for (size_t i = 0; i < COUNT(runs); i++)
            door_free(runs[i]);
        mtpool_trim();
        CHECK_LE(mapped_bytes() + 32 * MIB, mapped);
    }
    CHECK_LE(highest - lowest, 1024 * MIB);
}
