/* Threads call malloc with all kinds of locks held, so at fork the allocator's must be the last to
 * be taken. glibc sees to that for its own malloc. */
#include "../dropin.h"

#include <pthread.h>

void _IO_list_lock(void);
void _IO_list_unlock(void);
void _IO_list_resetlock(void);

__attribute__((constructor)) static void on_load(void)
{
    /* Handlers prepare in the reverse of the order that they came in, and this library is linked
     * to be initialised before every other. */
    mtpool_load_v1();
#ifdef __GLIBC__
    /* fork locks the list of streams after the handlers. The lock is recursive. */
    pthread_atfork(_IO_list_lock, _IO_list_unlock, _IO_list_resetlock);
#endif
}
