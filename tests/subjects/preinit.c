/* Allocates ahead of the C library's constructor, which is what sets `environ`. */
#include <mtpool.h>

#include <stdio.h>

static void allocate(void)
{
    mtpool_free(mtpool_alloc(8));
}

__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = allocate;

int main(void)
{
    printf("batch=%zu\n", mtpool_get_option(MTPOOL_OPT_BATCH));
    return 0;
}
