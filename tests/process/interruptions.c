/* Races, made certain: another thread acts in each gap between the locks that a call takes. */
#include "stand_in.h"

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
