/* The floor: an allocator that does next to nothing, to show what a workload costs by itself.
 *
 * It bumps a pointer through an arena for each thread, checks nothing and gives nothing back. A
 * workload tells it when to start over, and its free is empty. A workload whose blocks die one by
 * one defines BLOCKS_DIE_SINGLY instead, and gets a bare linked list for each size. */
#ifndef BENCH_FLOOR_H
#define BENCH_FLOOR_H

#include "harness.h"

struct floor {
    uintptr_t next, end, mark;
    void *lists[LARGEST_SIZE / 8 + 1];
};

extern thread_local struct floor floor_state __attribute__((tls_model("local-exec")));

#ifdef BLOCKS_DIE_SINGLY
#define FLOOR_KEEPS_LISTS true
#else
#define FLOOR_KEEPS_LISTS false
#endif

/* Gives this thread its arena. */
void floor_grow();

INLINE void *floor_alloc(size_t size)
{
    size_t words = (size + 7) / 8;
    if (FLOOR_KEEPS_LISTS && floor_state.lists[words]) {
        void **block = floor_state.lists[words];
        floor_state.lists[words] = *block;
        return block;
    }
    if (__builtin_expect(floor_state.next >= floor_state.end, 0))
        floor_grow();
    floor_state.next += words * 8;
    return (void *)(floor_state.next - words * 8);
}

INLINE void floor_free(void *block, size_t size)
{
    if (FLOOR_KEEPS_LISTS) {
        *(void **)block = floor_state.lists[(size + 7) / 8];
        floor_state.lists[(size + 7) / 8] = block;
    }
}

INLINE void floor_mark()
{
    if (!floor_state.end)
        floor_grow();
    floor_state.mark = floor_state.next;
}

INLINE void floor_rewind()
{
    floor_state.next = floor_state.mark;
}

#endif
