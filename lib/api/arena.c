/* Arenas. Blocks are cut from *chunks*, which are ordinary blocks of the pool, and which form a
 * stack.
 *
 * A block that is more than a sixteenth of the next chunk gets a chunk of its own, and the present
 * one stays in use. So at most that much of a chunk is left over. In the modes that check a program
 * every block gets its own, with no byte to spare, and then a tool sees it as it sees any other. */
#include "alloc.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

/* The arena's own record lies in the first chunk. Under a small limit, no blocks are cut from
 * it. */
constexpr size_t FIRST_CHUNK_BYTES = 2 * KIB;
constexpr size_t LEAST_LIMIT_FOR_ROOM = 32 * FIRST_CHUNK_BYTES;
/* Later chunks double from the first of these to the second. Only large blocks call for more. */
constexpr size_t LEAST_CHUNK_BYTES = 8 * KIB;
constexpr size_t USUAL_CHUNK_BYTES = 32 * KIB;
constexpr size_t LEAST_BLOCKS_IN_CHUNK = 16;

/* A mark names a serial. It is good while some chunk covers that. */
struct chunk {
    alignas(MALLOC_ALIGNMENT) struct chunk *older;
    alignas(8) struct chunk *newer;
    alignas(8) uint64_t serial; /* rises up the stack, and is never used again */
    uint64_t covers_to; /* past its own, for chunks above it that a realloc has moved away */
    uint64_t counted;   /* towards the limit */
    mtpool_word tag;    /* own_tag() of the block that follows, if that is its only one */
};

static_assert(offsetof(struct chunk, tag) + 8 == sizeof(struct chunk), "it lies before the block");

struct cleanup {
    struct cleanup *older;
    void (*call)(void *context);
    void *context;
};

struct mtpool_arena {
    alignas(MALLOC_ALIGNMENT) struct mtpool_arena_front front;
    struct chunk *newest;
    struct cleanup *cleanups;
    size_t cleanup_count;
    uint64_t last_serial;
    size_t held, limit; /* SIZE_MAX is no limit */
    struct chunk first; /* it counts for nothing if it has no room */
};

/* ---- Chunks ---- */

/* With a secret in it, so that no other block of the arena ends in one. */
static uint64_t own_tag(const void *block)
{
    return ~free_mark(block);
}

static struct request chunk_request(size_t bytes)
{
    return (struct request){bytes, MALLOC_ALIGNMENT, .is_for_pool = true};
}

/* `bytes` is at most the largest bucket's size. A closed front has only the small lists. */
ALWAYS_INLINE bool pop_chunk(size_t bytes, void **chunk)
{
    struct mtpool_front *front = my_front();
    return likely(front->alloc_below > 0) &&
           mtpool_inline_pop(mtpool_inline_list(front, bucket_number(bytes)), chunk, false);
}

static void *allocate_chunk(struct request request, const void *caller)
{
    void *chunk;
    if (request.size <= LARGEST_BUCKET_BYTES && request.alignment == MALLOC_ALIGNMENT &&
        !request.zeroed && pop_chunk(round_up(request.size, MALLOC_ALIGNMENT), &chunk))
        return chunk;
    return mtp_allocate(&request, WITH_HANDLER, caller);
}

ALWAYS_INLINE void free_chunk(void *chunk)
{
    struct mtpool_front *front = my_front();
    struct mtpool_list *list = mtpool_inline_list(front, mtpool_inline_list_of(front, chunk));
    if (!mtpool_inline_push(front, list, chunk, false))
        mtpool_free_slow(chunk);
}

static void push_chunk(mtpool_arena *arena, struct chunk *chunk, size_t counted, uint64_t tag)
{
    uint64_t serial = ++arena->last_serial;
    *chunk = (struct chunk){arena->newest, nullptr, serial, serial, counted, tag};
    arena->newest->newer = chunk;
    arena->newest = chunk;
    arena->held += counted;
}

static void *refuse_at_limit()
{
    errno = ENOMEM;
    return nullptr;
}

/* The size of the next chunk, for a block of this size: a bucket's, or 0. It grows no faster than
 * the arena does, and fits the limit. */
static size_t next_chunk_bytes(const mtpool_arena *arena, size_t size)
{
    size_t left = arena->limit - arena->held;
    size_t most =
        (size_t)1 << highest_bit(min_size(arena->held + LEAST_CHUNK_BYTES, LARGEST_BUCKET_BYTES));
    if (!lists_may_open() || size > min_size(most, left) / LEAST_BLOCKS_IN_CHUNK)
        return 0;
    size_t wanted = max_size(size * LEAST_BLOCKS_IN_CHUNK, min_size(most, USUAL_CHUNK_BYTES));
    size_t number = bucket_number(min_size(wanted, left));
    number -= mtp_buckets[number].size > left;
    return number >= SMALL_BUCKETS ? mtp_buckets[number].size : 0;
}

/* It counts without the header, and without the rest of its bucket, which is never touched. */
static void *allocate_alone(mtpool_arena *arena, const struct request *asked, const void *caller)
{
    size_t lead = round_up(sizeof(struct chunk), asked->alignment);
    size_t counted = lead - sizeof(struct chunk) + max_size(asked->size, 1);
    if (counted > arena->limit - arena->held)
        return refuse_at_limit();
    struct request request = chunk_request(lead + asked->size);
    request.alignment = max_size(asked->alignment, MALLOC_ALIGNMENT);
    request.zeroed = asked->zeroed;
    char *chunk = allocate_chunk(request, caller);
    if (!chunk)
        return nullptr;
    memset(chunk + lead - sizeof(mtpool_word), 0, sizeof(mtpool_word)); /* a realloc reads that */
    push_chunk(arena, (void *)chunk, counted,
               lead == sizeof(struct chunk) ? own_tag(chunk + lead) : 0);
    return chunk + lead;
}

/* ---- Blocks ---- */

/* An alignment of 1 is whatever suits the size. */
ALWAYS_INLINE bool bump(mtpool_arena *arena, size_t size, size_t alignment, void **block)
{
    return alignment == 1 ? mtpool_inline_bump(arena, size, block)
                          : mtpool_inline_bump_aligned(arena, alignment, size, block);
}

NOINLINE static void *allocate_past_room(mtpool_arena *arena, size_t size, size_t alignment,
                                         bool zeroed, const void *caller)
{
    void *block = nullptr;
    if (unlikely(is_impossible(size | alignment)))
        return mtp_oom_fail();
    if (size == 0 && bump(arena, 1, alignment, &block))
        return block;
    size_t bytes = next_chunk_bytes(arena, size + alignment - 1);
    if (bytes == 0)
        return allocate_alone(arena, &(struct request){size, alignment, .zeroed = zeroed}, caller);

    struct chunk *chunk = allocate_chunk(chunk_request(bytes), caller);
    if (!chunk)
        return nullptr;
    push_chunk(arena, chunk, bytes, 0);
    arena->front = (struct mtpool_arena_front){(uintptr_t)(chunk + 1), (uintptr_t)chunk + bytes};
    return bump(arena, max_size(size, 1), alignment, &block) && zeroed ? memset(block, 0, size)
                                                                       : block;
}

ALWAYS_INLINE void *allocate_in(mtpool_arena *arena, size_t size, size_t alignment)
{
    void *block;
    return bump(arena, size, alignment, &block)
               ? block
               : allocate_past_room(arena, size, alignment, false, CALLER);
}

void *(mtpool_arena_alloc)(mtpool_arena * arena, size_t size)
{
    return allocate_in(arena, size, 1);
}

void *(mtpool_arena_aligned_alloc)(mtpool_arena * arena, size_t alignment, size_t size)
{
    if (unlikely(!is_power_of_two(alignment))) {
        errno = EINVAL;
        return nullptr;
    }
    return allocate_in(arena, size, alignment);
}

void *mtpool_arena_calloc(mtpool_arena *arena, size_t count, size_t size)
{
    void *block;
    size_t bytes = mtpool_inline_bytes(0, count, size);
    return mtpool_inline_bump(arena, bytes, &block)
               ? memset(block, 0, bytes)
               : allocate_past_room(arena, bytes, 1, true, CALLER);
}

char *mtpool_arena_strdup(mtpool_arena *arena, const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = allocate_in(arena, size, 8);
    return copy ? memcpy(copy, text, size) : nullptr;
}

/* Text that fits the room is written only once, straight to where the block will be. */
char *mtpool_arena_printf(mtpool_arena *arena, const char *format, ...)
{
    size_t room = arena->front.end - arena->front.next;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf((char *)arena->front.next, room, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? nullptr : allocate_in(arena, (size_t)length + 1, 8);
    if (text && (size_t)length >= room) {
        va_start(arguments, format);
        (void)vsnprintf(text, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    return text;
}

/* ---- Resizing ---- */

static size_t cut_bytes(size_t size)
{
    return round_up(max_size(size, 1), 8);
}

static bool resize_where_cut(mtpool_arena *arena, uintptr_t block, size_t old_size, size_t size)
{
    struct mtpool_arena_front *front = &arena->front;
    if (block % MALLOC_ALIGNMENT != 0 && cut_bytes(size) % MALLOC_ALIGNMENT == 0)
        return false;
    if (block + cut_bytes(old_size) != front->next || cut_bytes(size) > front->end - block)
        return size <= old_size;
    front->next = block + cut_bytes(size);
    return true;
}

/* It goes to the top of the stack, as any block does that has been resized. */
static void *resize_own_chunk(mtpool_arena *arena, struct chunk *chunk, size_t size,
                              const void *caller)
{
    size_t counted = max_size(size, 1);
    if (counted > arena->limit - arena->held + (size_t)chunk->counted)
        return refuse_at_limit();
    chunk->tag = 0; /* or a copy of it would stay in free memory */
    struct chunk *moved = mtp_reallocate(chunk, chunk_request(sizeof *chunk + size), caller);
    if (!moved) {
        chunk->tag = own_tag(chunk + 1);
        return nullptr;
    }
    moved->older->covers_to = moved->covers_to;
    moved->older->newer = moved->newer;
    *(moved->newer ? &moved->newer->older : &arena->newest) = moved->older;
    arena->held -= (size_t)moved->counted;
    push_chunk(arena, moved, counted, own_tag(moved + 1));
    return moved + 1;
}

void *mtpool_arena_realloc(mtpool_arena *arena, void *block, size_t old_size, size_t size)
{
    if (!block)
        return allocate_in(arena, size, 1);
    if (unlikely(is_impossible(size)))
        return mtp_oom_fail();
    if (((const mtpool_word *)block)[-1] == own_tag(block))
        return resize_own_chunk(arena, (struct chunk *)block - 1, size, CALLER);
    if (resize_where_cut(arena, (uintptr_t)block, old_size, size))
        return block;
    /* It may well grow again, and then leaves no further copies behind. */
    void *moved =
        size > LEAST_CHUNK_BYTES / LEAST_BLOCKS_IN_CHUNK
            ? allocate_alone(arena, &(struct request){.size = size, .alignment = 1}, CALLER)
            : allocate_in(arena, size, 1);
    return moved ? memcpy(moved, block, min_size(old_size, size)) : nullptr;
}

/* ---- Making and freeing ---- */

static void open_first_chunk(mtpool_arena *arena)
{
    uintptr_t start = (uintptr_t)(arena + 1);
    arena->front = (struct mtpool_arena_front){
        start, start + excess((size_t)arena->first.counted, sizeof *arena)};
}

ALWAYS_INLINE mtpool_arena *set_up_arena(mtpool_arena *arena, size_t limit, size_t first_bytes)
{
    /* Its serials differ from those of the last arenas at this address, whose marks are stale. */
    static THREAD_LOCAL uint32_t arenas_made;
    uint64_t serial = (uint64_t)++arenas_made << 30;
    arena->newest = &arena->first;
    arena->cleanups = nullptr;
    arena->cleanup_count = 0;
    arena->last_serial = serial;
    arena->held = first_bytes;
    arena->limit = limit ? limit : SIZE_MAX;
    arena->first = (struct chunk){.serial = serial, .covers_to = serial, .counted = first_bytes};
    open_first_chunk(arena);
    return arena;
}

static bool leaves_room(size_t limit)
{
    return limit - 1 >= LEAST_LIMIT_FOR_ROOM - 1;
}

NOINLINE static mtpool_arena *create_slowly(size_t limit, const void *caller)
{
    enter_library();
    size_t first_bytes = leaves_room(limit) && lists_may_open() ? FIRST_CHUNK_BYTES : 0;
    mtpool_arena *arena =
        allocate_chunk(chunk_request(max_size(first_bytes, sizeof *arena)), caller);
    if (!arena)
        return nullptr;
    mark_as_written(arena, sizeof arena->front);
    return set_up_arena(arena, limit, first_bytes);
}

mtpool_arena *mtpool_arena_create(size_t limit)
{
    void *chunk;
    return likely(leaves_room(limit) && pop_chunk(FIRST_CHUNK_BYTES, &chunk))
               ? set_up_arena(chunk, limit, FIRST_CHUNK_BYTES)
               : create_slowly(limit, CALLER);
}

size_t mtpool_arena_bytes(const mtpool_arena *arena)
{
    return arena->held;
}

int mtpool_arena_defer(mtpool_arena *arena, void (*cleanup)(void *), void *context)
{
    struct cleanup *added = allocate_in(arena, sizeof *added, 8);
    if (!added)
        return ENOMEM;
    *added = (struct cleanup){arena->cleanups, cleanup, context};
    arena->cleanups = added;
    arena->cleanup_count++;
    return 0;
}

/* A cleanup may use this arena too, and add further cleanups. */
NOINLINE static void unwind_to(mtpool_arena *arena, size_t cleanup_count, uint64_t serial)
{
    while (arena->cleanup_count > cleanup_count) {
        struct cleanup cleanup = *arena->cleanups;
        arena->cleanups = cleanup.older;
        arena->cleanup_count--;
        cleanup.call(cleanup.context);
    }
    for (struct chunk *chunk; (chunk = arena->newest)->serial > serial;) {
        arena->newest = chunk->older;
        arena->held -= (size_t)chunk->counted;
        chunk->tag = 0;
        free_chunk(chunk);
    }
    arena->newest->newer = nullptr;
    arena->newest->covers_to = serial;
}

mtpool_arena_mark mtpool_arena_save(const mtpool_arena *arena)
{
    return (mtpool_arena_mark){arena, arena->front.next, arena->front.end, arena->newest->covers_to,
                               arena->cleanup_count};
}

static bool covers(const mtpool_arena *arena, uint64_t serial)
{
    const struct chunk *chunk = arena->newest;
    while (chunk && chunk->serial > serial)
        chunk = chunk->older;
    return chunk && serial <= chunk->covers_to;
}

void mtpool_arena_rewind(mtpool_arena *arena, mtpool_arena_mark mark)
{
    if (unlikely(mark.arena != arena || !covers(arena, mark.chunk) ||
                 mark.cleanups > arena->cleanup_count))
        mtp_abort_misuse(STALE_MARK, arena);
    unwind_to(arena, mark.cleanups, mark.chunk);
    arena->front = (struct mtpool_arena_front){mark.next, mark.end};
}

void mtpool_arena_reset(mtpool_arena *arena)
{
    unwind_to(arena, 0, arena->first.serial);
    arena->first.serial = arena->first.covers_to = ++arena->last_serial;
    open_first_chunk(arena);
}

void mtpool_arena_destroy(mtpool_arena *arena)
{
    if (unlikely(!arena))
        return;
    if (arena->newest != &arena->first || arena->cleanups)
        unwind_to(arena, 0, arena->first.serial);
    free_chunk(arena);
}
