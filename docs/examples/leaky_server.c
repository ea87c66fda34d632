/* A server with a leak, for docs/profiling.md. It knows nothing of mtpool.
 * It serves for ever, or as many thousands of requests as its argument says. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PRODUCTS = 200000, PRODUCT_BYTES = 256, REQUEST_BYTES = 2048 };

static char *catalog[PRODUCTS];

static void *or_exit(void *block)
{
    if (!block)
        abort();
    return block;
}

static void load_catalog()
{
    for (size_t i = 0; i < PRODUCTS; i++)
        catalog[i] = or_exit(calloc(1, PRODUCT_BYTES));
}

static char *read_request(long number)
{
    char *request = or_exit(malloc(REQUEST_BYTES));
    snprintf(request, REQUEST_BYTES, "%s %ld", number % 4 ? "GET" : "BREW", number);
    return request;
}

static bool serve(long number)
{
    char *request = read_request(number);
    if (strncmp(request, "GET ", 4) != 0)
        return false; /* NOLINT(clang-analyzer-unix.Malloc): the leak */
    char *reply = or_exit(strdup(catalog[number % PRODUCTS]));
    free(reply);
    free(request);
    return true;
}

int main(int argc, char **argv)
{
    long thousands = argc > 1 ? strtol(argv[1], nullptr, 10) : -1, served = 0;
    load_catalog();
    for (long round = 0; round != thousands; round++) {
        for (long i = 0; i < 1000; i++)
            served += serve(round * 1000 + i);
        if (thousands < 0)
            nanosleep(&(struct timespec){.tv_nsec = 100000000}, nullptr);
    }
    printf("%ld served\n", served);
    return 0;
}
