/* Where in its unit the first block of a run starts. Equal blocks that a program walks side by side
 * would otherwise compete for one set of the processor's cache, and a few of its TLB. */
#ifndef MTP_COLOUR_H
#define MTP_COLOUR_H

#include "../pages/pagemap.h"

/* A multiple of a cache line, of at most `room` bytes. */
static inline uint16_t colour_for(const struct run *run, size_t room)
{
    uint64_t hash = (uintptr_t)run->start / UNIT_BYTES * HASH_MULTIPLIER;
    hash = (hash ^ hash >> 32) * HASH_MULTIPLIER;
    uint64_t colours = min_size(room + CACHE_LINE, UNIT_BYTES) / CACHE_LINE;
    return (uint16_t)(((hash >> 32) * colours >> 32) * CACHE_LINE);
}

#endif
