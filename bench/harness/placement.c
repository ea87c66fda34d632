/* A host may put two virtual cores on one die or on two, and changes its mind from second to
 * second. That moves the cost of sharing a cache line severalfold, so each run measures it. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "harness.h"

constexpr int HOPS_PER_LAP = 200;
constexpr int LAPS = 10;

static atomic_uint ball;

/* Returns the ball whenever its count has the given parity, until the count reaches `last`. */
static void rally(unsigned parity, unsigned last)
{
    for (unsigned count; (count = atomic_load_explicit(&ball, memory_order_relaxed)) < last;)
        if (count % 2 == parity)
            atomic_store_explicit(&ball, count + 1, memory_order_relaxed);
}

static void *answer(void *unused)
{
    rally(1, LAPS * HOPS_PER_LAP);
    return unused;
}

double hop_ns()
{
    cpu_set_t others;
    sched_getaffinity(0, sizeof others, &others);
    CPU_CLR((size_t)sched_getcpu(), &others);
    if (CPU_COUNT(&others) == 0)
        return 0;

    pthread_attr_t elsewhere;
    pthread_t partner;
    pthread_attr_init(&elsewhere);
    pthread_attr_setaffinity_np(&elsewhere, sizeof others, &others);
    ball = 0;
    if (pthread_create(&partner, &elsewhere, answer, nullptr) != 0)
        fail("cannot start a thread");
    pthread_attr_destroy(&elsewhere);

    uint64_t fastest_ns = UINT64_MAX;
    for (unsigned lap = 1; lap <= LAPS; lap++) {
        uint64_t started_ns = now_ns();
        rally(0, lap * HOPS_PER_LAP);
        uint64_t lap_ns = now_ns() - started_ns;
        fastest_ns = lap_ns < fastest_ns ? lap_ns : fastest_ns;
    }
    pthread_join(partner, nullptr);
    return (double)fastest_ns / HOPS_PER_LAP;
}
