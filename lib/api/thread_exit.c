#include "thread_exit.h"

#include "../base/os.h"
#include "../cache/registry.h"
#include "../observe/background.h"

static pthread_key_t exit_key;
static bool has_exit_key; /* atomic */

static void on_thread_exit(void *unused)
{
    (void)unused;
    /* glibc frees after a thread's last destructor, which leaves a value with the key. The next
     * thread on that stack inherits it, and may come here before its own first call. */
    if (mtp_my_cache)
        mtp_registry_leave(mtp_my_cache);
    mtp_background_note_exit();
}

static void make_exit_key(void)
{
    POKE(has_exit_key, pthread_key_create(&exit_key, on_thread_exit) == 0);
}

bool mtp_thread_exit_watch(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_exit_key);
    return PEEK(has_exit_key) && KEEPING_ERRNO(pthread_setspecific(exit_key, &exit_key)) == 0;
}

void mtp_thread_exit_watch_founder(void)
{
    if (mtp_thread_exit_watch())
        mtp_background_note_founder();
}

void mtp_thread_exit_stop(void)
{
    if (__atomic_exchange_n(&has_exit_key, false, __ATOMIC_RELAXED))
        pthread_key_delete(exit_key);
}
