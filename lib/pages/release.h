/* Giving a zone's kept units back to the system. Each call is made with no lock, releases one
 * stretch of units that are old when the hand is at `hand`, and returns their bytes; or 0 if it
 * found none. */
#ifndef MTP_RELEASE_H
#define MTP_RELEASE_H

#include "retain.h"

/* Unmaps frames that have no run in them, up to about `bytes`. */
size_t mtp_release_frames(size_t shard, size_t hand, size_t bytes);
/* Makes a hole in a frame that still has a run. */
size_t mtp_release_units(size_t shard, size_t hand, size_t bytes);

#endif
