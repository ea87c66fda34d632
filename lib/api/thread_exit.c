#include "thread_exit.h"

#include "../base/dropin.h"
#include "../base/os.h"
#include "../cache/alive.h"
#include "../cache/registry.h"
#include "../observe/background.h"
#include "unload.h"

/* glibc has room for the values of this many keys in each thread, and allocates for the others. */
constexpr size_t KEYS_WITHOUT_CALLOC = 32;

static pthread_key_t exit_key;
static bool has_exit_key; /* atomic */

static void on_thread_exit(void *)
{
    mtp_unload_hold_off();
    /* glibc frees after a thread's last destructor, which leaves a value with the key. The next
     * thread on that stack inherits it, and may come here before its own first call. */
    if (mtp_my_cache)
        mtp_registry_leave(mtp_my_cache);
    mtp_background_note_exit();
    mtp_unload_let_go_on();
}

static void make_exit_key()
{
    POKE(has_exit_key, pthread_key_create(&exit_key, on_thread_exit) == 0);
}

static bool have_exit_key()
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_exit_key);
    return PEEK(has_exit_key);
}

static bool set_exit_key()
{
    return KEEPING_ERRNO(pthread_setspecific(exit_key, &exit_key)) == 0;
}

/* On the drop-in, this may be a call from inside libc: from the setting of another key, or from a
 * free under its lock on stacks. There libc must not allocate again. */
static bool may_reenter_libc()
{
    return exit_key >= KEYS_WITHOUT_CALLOC && is_under_dropin();
}

void mtp_thread_exit_watch()
{
    if (have_exit_key() && !(may_reenter_libc() && mtp_alive_is_watched()))
        set_exit_key();
}

void mtp_thread_exit_watch_founder()
{
    if (have_exit_key() && set_exit_key())
        mtp_background_note_founder();
}

void mtp_thread_exit_stop()
{
    if (__atomic_exchange_n(&has_exit_key, false, __ATOMIC_RELAXED))
        pthread_key_delete(exit_key);
}
