/* What the background thread does. It enters the gate for one short step at a time, so that nobody
 * who closes the gate waits long. */
#ifndef MTP_HOUSEKEEPING_H
#define MTP_HOUSEKEEPING_H

#include "../base/base.h"

/* Pages go back between one and two ticks after they were freed. So does an idle thread's cache,
 * and its pages go a tick later. */
constexpr size_t TICK_MS = 800;

/* Serves the zones that are growing. */
void mtp_housekeeping_page_in();
/* Takes idle caches and releases old pages, unless `should_stop` becomes true. Returns whether
 * there is more to do in the next tick. */
bool mtp_housekeeping_tick(bool (*should_stop)());

#endif
