/* The inline calls as real functions, for where a compiler has chosen not to inline them. In a
 * build from one file, this comes first. */
#define MTPOOL_EXPORT_ENTRIES
#include "../base/base.h"
