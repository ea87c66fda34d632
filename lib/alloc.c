/* The entry points that allocate blocks. */
#include "entry.h"

static void *attempt(void *argument)
{
    const struct request *request = argument;
    struct cache *cache = enter_library();
    size_t number = route(request->size, request->alignment);
    return number == 0 ? large_block_take(ledger_of(cache), *request)
                       : mtp_block_take(cache, number, &mtp_buckets[number], request);
}

NOINLINE void *mtp_allocate_slowly(size_t size, size_t alignment, bool zeroed, enum charge charge,
                                   enum patience patience)
{
    if (unlikely(is_impossible(size | alignment)))
        return mtp_oom_fail();
    struct request request = {size, alignment, zeroed, charge};
    void *block = attempt(&request);
    return likely(block) ? block : mtp_oom_retry(attempt, &request, size, patience);
}

ALWAYS_INLINE struct request plain(size_t size, size_t alignment)
{
    return (struct request){.size = size, .alignment = alignment};
}

ALWAYS_INLINE struct request cleared(size_t count, size_t size, size_t alignment)
{
    return (struct request){mtpool_inline_bytes(0, count, size), alignment, .zeroed = true};
}

NOINLINE static void *allocate_plain(size_t size)
{
    return allocate(plain(size, 1), WITH_HANDLER);
}

/* Large sizes come here on every call, so they get a first attempt with nothing in the way. */
NOINLINE void *mtpool_alloc_slow(size_t size)
{
    struct cache *cache = my_cache();
    void *block;
    if (size > setting(MTPOOL_OPT_MAX_BYTES) &&
        likely(cache && first_level_is_usual() && !is_impossible(size) &&
               (block = first_level_alloc_usual(&cache->ledger, size))))
        return block;
    return allocate_plain(size);
}

void *(mtpool_alloc)(size_t size)
{
    void *block;
    return mtpool_inline_pop_size(my_front(), size, &block) ? block : mtpool_alloc_slow(size);
}

void *mtpool_try_alloc(size_t size)
{
    return allocate(plain(size, 1), WITHOUT_HANDLER);
}

void *(mtpool_calloc)(size_t count, size_t size)
{
    return allocate(cleared(count, size, 1), WITH_HANDLER);
}

void *(mtpool_aligned_alloc)(size_t alignment, size_t size)
{
    if (unlikely(!is_power_of_two(alignment))) {
        errno = EINVAL;
        return NULL;
    }
    return allocate(plain(size, alignment), WITH_HANDLER);
}

char *mtpool_strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = allocate(plain(size, 1), WITH_HANDLER);
    return copy ? memcpy(copy, text, size) : NULL;
}

void *mtpool_hook_malloc(size_t size)
{
    /* A large block is aligned well enough as it is. The setting is 0 until it has been read. */
    return size > max_size(setting(MTPOOL_OPT_MAX_BYTES), MTPOOL_SMALL_BYTES)
               ? mtpool_alloc_slow(size)
               : allocate(plain(size, MALLOC_ALIGNMENT), WITH_HANDLER);
}

void *mtpool_hook_calloc(size_t count, size_t size)
{
    return allocate(cleared(count, size, MALLOC_ALIGNMENT), WITH_HANDLER);
}

size_t mtpool_alloc_batch(size_t size, size_t count, void **blocks)
{
    size_t number = size <= MTPOOL_SMALL_BYTES ? bucket_number(size) : 0, got = 0;
    while (got < count) {
        struct mtpool_front *front = my_front();
        while (got < count && list_pop(front, number, &blocks[got]))
            got++;
        if (got == count || !(blocks[got] = mtpool_alloc_slow(size)))
            break;
        got++;
    }
    return got;
}
