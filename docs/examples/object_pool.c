/* A bounded pool of connections: admission control and clean-up in one place. */
#include <errno.h>
#include <mtpool.h>
#include <stdio.h>

struct connection {
    char *peer;
    char buffer[1000];
};

static void close_connection(void *object, void *context)
{
    struct connection *connection = object;
    fprintf(context, "closed %s\n", connection->peer);
    mtpool_free(connection->peer);
}

int main()
{
    mtpool_objpool *pool = mtpool_objpool_create(&(mtpool_objpool_config){
        .size = sizeof(struct connection),
        .initial = 2,
        .max = 2,
        .destruct = close_connection,
        .context = stdout,
    });
    if (!pool)
        return 1;

    const char *peers[] = {"first", "second", "third"};
    for (int i = 0; i < 3; i++) {
        struct connection *connection = mtpool_objpool_alloc(pool);
        if (!connection)
            printf("refused %s: %s\n", peers[i], errno == EAGAIN ? "full" : "no memory");
        else if (!(connection->peer = mtpool_strdup(peers[i])))
            mtpool_objpool_discard(pool, connection);
    }
    mtpool_objpool_destroy(pool);
    return 0;
}
