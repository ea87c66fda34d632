/* The library and the drop-in: cc -std=gnu23 -O2 -pthread -Iinclude -c lib/mtpool-malloc.c
 *
 * It leaves operator new to the C++ runtime, whose version calls malloc. Defining it here would
 * keep the runtime's out of a static program, and only that one can throw. */

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "mtpool.c"

#include "dropin/info.c"
#include "dropin/jemalloc.c"
#include "dropin/malloc.c"
#include "dropin/next.c"
/* NOLINTEND(bugprone-suspicious-include) */
