/* An intrusive, circular, doubly linked list. A member's link is the first field of its struct. */
#ifndef MTP_RING_H
#define MTP_RING_H

#include "base.h"

struct ring {
    struct ring *next, *previous;
};

/* The body may remove `member`, and no other. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments make up a declaration
#define RING_EACH(type, member, head)                                                              \
    for (type *member = (void *)(head)->next, *after_ = (void *)(head)->next->next;                \
         (void *)member != (head);                                                                 \
         member = after_, after_ = (void *)((struct ring *)member)->next)
// NOLINTEND(bugprone-macro-parentheses)

static inline void ring_init(struct ring *ring)
{
    ring->next = ring->previous = ring;
}

static inline bool ring_is_empty(const struct ring *ring)
{
    return ring->next == ring;
}

static inline void *ring_first(const struct ring *ring)
{
    return ring_is_empty(ring) ? NULL : ring->next;
}

static inline void *ring_last(const struct ring *ring)
{
    return ring_is_empty(ring) ? NULL : ring->previous;
}

static inline void ring_prepend(struct ring *ring, struct ring *link)
{
    link->next = ring->next;
    link->previous = ring;
    ring->next->previous = link;
    ring->next = link;
}

static inline void ring_append(struct ring *ring, struct ring *link)
{
    ring_prepend(ring->previous, link);
}

static inline void ring_remove(struct ring *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
}

static inline void ring_move(struct ring *to, struct ring *link)
{
    ring_remove(link);
    ring_append(to, link);
}

static inline void *ring_take_first(struct ring *ring)
{
    struct ring *first = ring_first(ring);
    if (first)
        ring_remove(first);
    return first;
}

#endif
