/* The library and the drop-in: cc -O2 -pthread -Iinclude -c lib/mtpool-malloc.c */

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "mtpool.c"

#include "dropin/cxx_runtime.c"
#include "dropin/info.c"
#include "dropin/malloc.c"
#include "dropin/new.c"
#include "dropin/next.c"
/* NOLINTEND(bugprone-suspicious-include) */
