/* Allocates ahead of the library's constructor, and frees after its destructor. */
#include <mtpool.h>

#include <stdio.h>

static char *small, *large;

/* It is linked ahead of the static library, so at the same priority it is the outer of the two. */
__attribute__((constructor(101))) static void before()
{
    small = mtpool_strdup("early");
    large = mtpool_alloc(1000);
}

__attribute__((destructor(101))) static void after()
{
    mtpool_free(small);
    mtpool_free(large);
    mtpool_free(mtpool_alloc(64));
}

int main()
{
    printf("%s owned=%d batch=%zu\n", small, mtpool_owns(small),
           mtpool_get_option(MTPOOL_OPT_BATCH));
    return 0;
}
