/* One free list, as the library sees it: its array, and the ends that the inline paths move. */
#ifndef MTP_LIST_H
#define MTP_LIST_H

#include "batch.h"

/* Guarded by the lock of its cache. An open list holds up to two batches; any other is closed, and
 * empty.
 *
 *   2 * batch <= room, while it is open */
struct list {
    struct link link; /* in its cache, while it is open */
    struct mtpool_list *ends;
    struct bucket *bucket;
    void **slots;
    uint16_t room;   /* in `slots` */
    uint16_t batch;  /* kept while closed, as the size to open at */
    uint16_t seized; /* slots at the bottom that have been emptied without moving the top */
    uint16_t lost;   /* blocks that another thread took from it, which its next refill replaces */
    uint8_t skip;    /* blocks to pass over at its first refill */
    bool is_fixed;   /* the batch came from a setting, and says nothing of demand */
    bool was_used;   /* since its cache was last watched */
    struct demand demand;
};

#define CLOSED_ENDS {.bottom = UINTPTR_MAX, .limit = 0}

static inline bool list_is_open(const struct list *list)
{
    return is_linked(&list->link);
}

/* What its cache pays for the room. */
static inline size_t price_of(const struct list *list, size_t batch)
{
    return 2 * batch * list->bucket->size;
}

static inline size_t first_batch_of(const struct list *list)
{
    return mtp_batch_first(list->bucket->size, is_objpool(list->bucket));
}

/* Makes every pop and push fail that has not begun yet. */
static inline void close_ends(struct mtpool_list *ends)
{
    POKE(ends->bottom, UINTPTR_MAX);
    POKE(ends->limit, 0);
}

/* For the owner: opens the ends around this many blocks. */
static inline void set_ends(struct list *list, size_t count)
{
    struct mtpool_list *ends = list->ends;
    POKE(ends->top, (uintptr_t)(list->slots + count));
    POKE(ends->next, list->slots[(ptrdiff_t)count - 1]);
    POKE(ends->bottom, (uintptr_t)list->slots);
    POKE(ends->limit, (uintptr_t)(list->slots + 2 * (size_t)list->batch));
}

static inline size_t list_count(const struct list *list)
{
    if (!list_is_open(list))
        return 0;
    /* A pop in flight may have put the top below the bottom. */
    uintptr_t top = __atomic_load_n(&list->ends->top, __ATOMIC_ACQUIRE);
    return excess(top, (uintptr_t)(list->slots + list->seized)) / sizeof(void *);
}

/* Makes room for two such batches, and keeps the first `count` blocks. False without memory. */
bool mtp_list_make_room(struct list *list, size_t shard, size_t batch, size_t count);
void mtp_list_free_array(struct list *list);
/* Whether the array has pages of its own, which are worth giving up while it is empty. */
bool mtp_list_is_long(const struct list *list);
/* Gives up those pages, but keeps them mapped for a push that may be in flight. */
void mtp_list_release_array(struct list *list);

/* Gives the pool what an open list holds, whose ends are closed or not in use. After a first drain
 * that is at most one block: see reclaim.c. */
void mtp_list_drain(struct list *list, bool is_first);
/* Whether such a drain would give the pool this block. */
bool mtp_list_holds(const struct list *list, bool is_first, const void *block);

#endif
