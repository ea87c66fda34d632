/* An arena's address space: frames are mapped as it grows, and unmapped by a trim. */
#ifndef MTP_GROWTH_H
#define MTP_GROWTH_H

#include "arena.h"

/* Maps a chunk of frames with room for a run of this length. Returns the arena that it joined,
 * which is `home` unless the system chose the address; or NULL. */
struct arena *mtp_growth_map(struct arena *home, size_t bytes);
/* Unmaps every frame that is wholly free. Its address is asked for again later. */
void mtp_growth_unmap_free_frames(void);

#endif
