/* An intrusive, circular, doubly linked list. A ring that is all zeroes is empty, and a link that
 * is all zeroes is in no ring.
 *
 * A fork may stop a thread between any two stores. They are ordered so that `next` always leads
 * round from the first link, and a child can mend the rest. */
#ifndef MTP_RING_H
#define MTP_RING_H

#include "base.h"

struct link {
    struct link *next, *previous;
};

struct ring {
    struct link *first;
};

static inline bool is_linked(const struct link *link)
{
    return link->next != nullptr;
}

/* These four return NULL past either end. Each returns a link, which serves as its struct where it
 * is the first member. */

static inline void *ring_first(const struct ring *ring)
{
    return ring->first;
}

static inline void *ring_last(const struct ring *ring)
{
    return ring->first ? ring->first->previous : nullptr;
}

static inline void *ring_after(const struct ring *ring, const void *link)
{
    const struct link *member = link;
    return member && member->next != ring->first ? member->next : nullptr;
}

static inline void *ring_before(const struct ring *ring, const void *link)
{
    const struct link *member = link;
    return member != ring->first ? member->previous : nullptr;
}

/* The body may remove `member`, and no other. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments make up a declaration
#define RING_EACH(type, member, ring)                                                              \
    for (type *member = ring_first(ring), *after_##member = ring_after(ring, member); member;      \
         member = after_##member, after_##member = ring_after(ring, member))
// NOLINTEND(bugprone-macro-parentheses)

/* Puts `link` before `place`, or last if that is NULL. */
static inline void ring_insert(struct ring *ring, struct link *place, struct link *link)
{
    ASSERT(!is_linked(link));
    struct link *next = place ? place : ring->first;
    link->next = next ? next : link;
    link->previous = next ? next->previous : link;
    link->next->previous = link;
    IN_THIS_ORDER();
    link->previous->next = link;
    IN_THIS_ORDER();
    if (place == ring->first)
        ring->first = link;
}

static inline void ring_append(struct ring *ring, struct link *link)
{
    ring_insert(ring, nullptr, link);
}

static inline void ring_prepend(struct ring *ring, struct link *link)
{
    ring_insert(ring, ring->first, link);
}

static inline void ring_remove(struct ring *ring, struct link *link)
{
    ASSERT(is_linked(link));
    if (ring->first == link)
        ring->first = ring_after(ring, link);
    IN_THIS_ORDER();
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a link in a ring has both neighbours */
    link->previous->next = link->next;
    link->next->previous = link->previous;
    IN_THIS_ORDER();
    *link = (struct link){};
}

static inline void ring_move(struct ring *from, struct ring *to, struct link *link)
{
    ring_remove(from, link);
    ring_append(to, link);
}

static inline void *ring_take_first(struct ring *ring)
{
    struct link *first = ring->first;
    if (first)
        ring_remove(ring, first);
    return first;
}

static inline bool ring_has(const struct ring *ring, const struct link *link)
{
    const struct link *member = ring->first;
    while (member && member != link)
        member = ring_after(ring, member);
    return member != nullptr;
}

/* Returns its length. */
static inline size_t ring_mend(struct ring *ring)
{
    size_t length = 0;
    for (struct link *link = ring->first; link; link = ring_after(ring, link), length++)
        link->next->previous = link;
    return length;
}

/* Makes the first link the last, and returns it. */
static inline void *ring_rotate(struct ring *ring)
{
    struct link *first = ring->first;
    if (first)
        ring->first = first->next;
    return first;
}

#endif
