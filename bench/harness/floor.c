/* The floor's arenas. One whose thread has exited goes, still warm, to the next new thread. */
#include "floor.h"

#include <pthread.h>
#include <sys/mman.h>

constexpr int ARENA_BYTES = 1024 * MIB;
constexpr int SMALL_PAGE_BYTES = 2 * MIB;

thread_local struct floor floor_state __attribute__((tls_model("local-exec")));

static pthread_key_t arena_key;
static pthread_mutex_t spare_lock = PTHREAD_MUTEX_INITIALIZER;
static void *spare_arenas; /* linked through their first words */

static void keep_arena(void *arena)
{
    pthread_mutex_lock(&spare_lock);
    *(void **)arena = spare_arenas;
    spare_arenas = arena;
    pthread_mutex_unlock(&spare_lock);
}

__attribute__((constructor)) static void create_key()
{
    pthread_key_create(&arena_key, keep_arena);
}

void floor_grow()
{
    if (floor_state.end)
        fail("the floor's arena is full");

    pthread_mutex_lock(&spare_lock);
    char *arena = spare_arenas;
    if (arena)
        spare_arenas = *(void **)arena;
    pthread_mutex_unlock(&spare_lock);

    if (!arena) {
        arena = map_zeroed(ARENA_BYTES);
        madvise(arena + SMALL_PAGE_BYTES, ARENA_BYTES - SMALL_PAGE_BYTES, MADV_HUGEPAGE);
    }
    pthread_setspecific(arena_key, arena);
    floor_state.next = (uintptr_t)arena + CACHE_LINE; /* blocks may outlive the thread */
    floor_state.end = (uintptr_t)arena + ARENA_BYTES - LARGEST_SIZE;
}
