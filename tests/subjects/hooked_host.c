/* Runs hooked.c on mtpool's calls or, with -DON_MALLOC, on malloc's. */
#include "hooked.h"

#include <mtpool.h>

#include <stdlib.h>
#include <unistd.h>

int main()
{
    alarm(20);
#ifdef ON_MALLOC
    return fork_while_allocating(&(struct allocator){malloc, free});
#else
    return fork_while_allocating(&(struct allocator){mtpool_hook_malloc, mtpool_free});
#endif
}
