/* Runs that are mappings of their own: for blocks that are too long, or too aligned, for a zone.
 * A freed one is kept in a zone's stock, like any other free pages. */
#ifndef MTP_MAPPING_H
#define MTP_MAPPING_H

#include "heap.h"
#include "zone.h"

/* NULL if the zone keeps none that suits. */
struct run *mtp_mapping_reuse(struct zone *zone, const struct run_request *request);
/* NULL if the system has no more. */
struct run *mtp_mapping_take(const struct run_request *request);
void mtp_mapping_give(struct zone *zone, struct run *run);
/* The run, perhaps at another address; or NULL, and the old one is whole. */
struct run *mtp_mapping_resize(struct run *run, size_t bytes);

/* Moves the last frame of a kept mapping into a zone. Returns that zone, or NULL. */
struct zone *mtp_mapping_give_up_frame(struct zone *zone);

/* For a zone that is being rebuilt: counts the mappings that it keeps. */
void mtp_mapping_mend(struct zone *zone);

/* A stage of pool/surplus.c: unmaps the end of a kept mapping, or all of it. */
size_t mtp_mapping_release(size_t shard, size_t hand, size_t bytes);

#endif
