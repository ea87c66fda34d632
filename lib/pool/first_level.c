#include "first_level.h"

#include "../base/gate.h"
#include "../base/os.h"

#include <malloc.h>
#include <stdlib.h>

/* How far malloc may round up a request that is not so large as to get pages of its own. */
constexpr size_t MALLOC_ROUNDING = 32;

enum malloc_search mtp_malloc_search;
struct mtpool_malloc mtp_next_malloc;
static THREAD_LOCAL bool is_searching;

static enum malloc_search search_state()
{
    return __atomic_load_n(&mtp_malloc_search, __ATOMIC_ACQUIRE);
}

/* An allocator sets itself up on first use. glibc's counts on that coming before a second thread
 * does, and tcmalloc calls operator new, which the pool must then serve. */
static void warm_up(const struct mtpool_malloc *next)
{
    void *block = next->malloc(1);
    next->malloc_usable_size(block);
    next->free(block);
}

/* Not pthread_once: the search takes the loader's lock, whose holder may be waiting here. */
COLD static void search_for_malloc()
{
    struct mtpool_malloc found = {malloc,         calloc, realloc,
                                  posix_memalign, free,   malloc_usable_size};
    int saved_errno = errno;
    is_searching = true;
    bool exists = !is_under_dropin() || mtpool_find_next_malloc_v2(&found);
    enum malloc_search unknown = MALLOC_UNKNOWN;
    if (__atomic_compare_exchange_n(&mtp_malloc_search, &unknown, MALLOC_BEING_NOTED, false,
                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        mtp_next_malloc = found;
        if (exists && is_under_dropin())
            warm_up(&found);
        __atomic_store_n(&mtp_malloc_search, exists ? MALLOC_FOUND : MALLOC_ABSENT,
                         __ATOMIC_RELEASE);
    }
    while (search_state() == MALLOC_BEING_NOTED)
        mtp_os_nap();
    is_searching = false;
    errno = saved_errno;
}

bool mtp_first_level_search()
{
    if (unlikely(search_state() < MALLOC_FOUND) && !is_searching)
        search_for_malloc();
    return search_state() == MALLOC_FOUND;
}

void *mtp_first_level_get(const struct request *request)
{
    mtp_gate_leave_alone();
    /* malloc aligns a block only for what fits in it. This also keeps size 0 from it. */
    if (request->alignment <= min_size(request->size, MALLOC_ALIGNMENT))
        return request->zeroed ? mtp_next_malloc.calloc(1, request->size)
                               : mtp_next_malloc.malloc(request->size);
    void *block;
    size_t alignment = max_size(request->alignment, sizeof block);
    if (mtp_next_malloc.posix_memalign(&block, alignment, max_size(request->size, 1)) != 0)
        return nullptr;
    return request->zeroed ? memset(block, 0, request->size) : block;
}

void mtp_first_level_put(void *block)
{
    mtp_gate_leave_alone();
    int saved_errno = errno;
    mtp_next_malloc.free(block);
    errno = saved_errno;
}

bool mtp_first_level_admit(struct client *client, size_t bytes, enum charge charge)
{
    if (charge == PAST_LIMIT) {
        ATOMIC_ADD(mtp_totals.first_level, bytes);
    } else if (!mtp_retain_admit_first_level(bytes)) {
        limit_refund(client, bytes);
        return false;
    }
    return true;
}

/* A thread that has closed the gate to make room must open it for malloc, and others may then take
 * what room is left. So it counts what malloc is likely to add first. Returns those bytes. */
static size_t count_rounding_if_alone(struct client *client, size_t size)
{
    if (likely(!client || !client->is_alone))
        return 0;
    size_t likely_bytes = min_size(size / 4, mtp_os_page_bytes()) + MALLOC_ROUNDING;
    size_t bytes = min_size(likely_bytes, mtp_limit_room());
    return bytes > 0 && first_level_count(client, bytes, WITHIN_LIMIT) ? bytes : 0;
}

/* The limits are asked first, since even a block that is freed at once may have been paged in. */
void *mtp_first_level_alloc(struct client *client, const struct request *request)
{
    if (!first_level_count(client, request->size, request->charge))
        return nullptr;
    size_t counted = request->size + count_rounding_if_alone(client, request->size);
    void *block = mtp_first_level_get(request);
    if (block) {
        size_t usable = first_level_size(block); /* 0 from some mallocs, until they have started */
        if (first_level_count(client, usable - counted,
                              usable > counted ? request->charge : PAST_LIMIT))
            return block;
        client_note_refusal(client, usable);
        mtp_first_level_put(block);
    }
    first_level_uncount(client, counted);
    return nullptr;
}

void mtp_first_level_free(struct client *client, void *block)
{
    first_level_uncount(client, first_level_size(block));
    mtp_first_level_put(block);
}

void *mtp_first_level_realloc(struct client *client, void *block, size_t size)
{
    /* A realloc cannot be undone, so growth is paid for beforehand. */
    size_t before = first_level_size(block);
    size_t deposit = size > before ? size - before + MALLOC_ROUNDING : 0;
    if (deposit > 0 && !first_level_count(client, deposit, WITHIN_LIMIT))
        return nullptr;
    mtp_gate_leave_alone();
    void *moved = mtp_next_malloc.realloc(block, size);
    size_t growth = moved ? first_level_size(moved) - before : 0;
    first_level_uncount(client, deposit - growth);
    return moved;
}
