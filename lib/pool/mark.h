/* The mark in the first word of a free block, by which a second free is noticed.
 *
 * It is a hint and no proof: a live block may hold its own mark, if the program has copied bytes
 * that it never set. So a free that finds a mark goes on to search the caches and the pool. */
#ifndef MTP_MARK_H
#define MTP_MARK_H

#include "../base/base.h"

EXTERN uint64_t mtp_key;
/* Atomic. Set once a live block has been found with its mark. From then on, a span's marks are
 * erased when it becomes empty, so that such finds, which are slow, stay rare. */
EXTERN bool mtp_marks_go_stale;

static inline uint64_t free_mark(const void *block)
{
    return mtp_key ^ (uintptr_t)block;
}

static inline bool is_marked(const void *block)
{
    return *(const mtpool_word *)block == free_mark(block);
}

static inline void set_mark(void *block)
{
    *(mtpool_word *)block = free_mark(block);
}

static inline void clear_mark(void *block)
{
    *(mtpool_word *)block = 0;
}

#endif
