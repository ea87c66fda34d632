/* Runs that are mappings of their own: for blocks that are too long, or too aligned, for an arena.
 * A freed one is kept in an arena's stock, like any other free pages. */
#ifndef MTP_MAPPING_H
#define MTP_MAPPING_H

#include "arena.h"
#include "heap.h"

/* NULL if the arena keeps none that suits; and if the system has no more. */
struct run *mtp_mapping_reuse(struct arena *arena, const struct run_request *request);
struct run *mtp_mapping_take(const struct run_request *request);
void mtp_mapping_give(struct arena *arena, struct run *run);
/* The run, perhaps at another address; or NULL, and the old one is whole. */
struct run *mtp_mapping_resize(struct run *run, size_t bytes);

/* For an arena that is being rebuilt: counts the mappings that it keeps. */
void mtp_mapping_mend(struct arena *arena);

/* As those of release.h: unmaps the end of a kept mapping, or all of it. */
size_t mtp_mapping_release(size_t shard, size_t hand, size_t bytes);

#endif
