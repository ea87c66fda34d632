/* Giving the idle pieces of spans back to the system. */
#ifndef MTP_SWEEP_H
#define MTP_SWEEP_H

#include "../base/base.h"

/* With no lock. Releases those of one span, if they are old when the hand is at `hand`, and returns
 * their bytes; or 0 if it found none. */
size_t mtp_sweep_span(size_t shard, size_t hand, size_t bytes);

#endif
