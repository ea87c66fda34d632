/* A zone's address space: frames are mapped as it grows, and unmapped when they are released.
 * Every call is made with no lock. */
#ifndef MTP_GROWTH_H
#define MTP_GROWTH_H

#include "zone.h"

typedef void pager(char *frame);

/* The next three return the zone that the frames joined, or NULL. That is `home`, unless the system
 * chose their address. */

/* Maps frames for a run of this length. FREE ones are on small pages. DIRTY ones are on huge pages,
 * and count as kept until they are taken; they come as FREE where chunks cannot be placed. */
struct zone *mtp_growth_map(struct zone *home, size_t bytes, enum unit_kind kind);
/* Maps one frame, has it paged in, and adds it as READY. */
struct zone *mtp_growth_map_ready(struct zone *home, pager *page_in);
/* For frames of one region that are mapped and committed already. They become DIRTY. */
struct zone *mtp_growth_adopt(struct zone *home, const char *start, size_t bytes);

/* Maps the frames at the end of the extent, if they are vacant: for a run that grows in place. */
void mtp_growth_map_end_of(struct extent extent);

/* For whole frames that have been withdrawn from their zone. They become vacant, unless the system
 * refuses. */
bool mtp_growth_unmap(struct extent extent);

#endif
