/* A fork usually finds the gate closed and nobody inside, and then the child's heap is whole. If it
 * does not (base/gate.h), the heap is *torn*: each lost thread has made some of its stores, in the
 * order of its program, and holds some locks. The child mends that from the bottom up. It loses
 * only what those threads had in hand, which is at most a list or a run each. */
#include "fork.h"

#include "../base/gate.h"
#include "../cache/alive.h"
#include "../cache/registry.h"
#include "../objpool/lanes.h"
#include "../objpool/roll.h"
#include "../observe/stack.h"
#include "../pages/huge.h"
#include "../pool/mend.h"
#include "process.h"
#include "thread_exit.h"
#include "unload.h"

static THREAD_LOCAL unsigned forks; /* more than one if a signal handler has forked */

/* Another library's handler may start a thread in the child, which then does the mending. So the
 * thread that forks does without its cache meanwhile, and every call of its passes the gate. */
static THREAD_LOCAL struct {
    struct cache *cache;
    struct mtpool_front *front;
} aside;

static void put_cache_aside()
{
    aside.cache = mtp_my_cache;
    aside.front = mtpool_front_v2;
    mtp_alive_before_fork(aside.cache);
    mtp_cache_adopt(nullptr);
}

static void take_cache_back()
{
    mtp_alive_after_fork(aside.cache);
    mtp_my_cache = aside.cache;
    mtpool_front_v2 = aside.front;
}

static void mend_heap()
{
    mtp_lock_recover(&mtp_start_lock);
    mtp_meta_mend();
    mtp_roll_mend();
    mtp_pool_mend();
    mtp_lanes_mend();
    mtp_registry_mend();
}

static void forget_other_threads(bool is_torn)
{
    mtp_background_forget();
    if (is_torn)
        mend_heap();
    mtp_registry_orphan_others();
    mtp_lanes_forget_other_threads();
    mtp_stack_forget_other_threads();
    mtp_unload_forget_other_threads();
}

static void before_fork()
{
    mtp_unload_hold_off();
    mtp_huge_note_fork();
    mtp_stack_before_fork(ticker_is_on());
    mtp_gate_before_fork(forget_other_threads);
    if (forks++ == 0)
        put_cache_aside();
    mtp_unload_let_go_on();
}

static void after_fork_in_parent()
{
    mtp_unload_hold_off();
    if (--forks == 0)
        take_cache_back();
    mtp_gate_after_fork_in_parent();
    mtp_unload_let_go_on();
}

static void after_fork_in_child()
{
    mtp_gate_after_fork_in_child();
    if (--forks == 0)
        take_cache_back();
    if (!mtp_gate_is_entered())
        mtp_registry_retire_lost_forkers();
    mtp_thread_exit_watch_founder();
}

void mtp_fork_watch()
{
    static bool is_watching;
    if (!PEEK(is_watching) && !__atomic_exchange_n(&is_watching, true, __ATOMIC_RELAXED))
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
