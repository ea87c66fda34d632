/* kv-server [PORT [THREADS]]: a key-value server on loopback that redis-cli can talk to. It shows
 * how to link mtpool (memory.h), cap it (MTPOOL_LIMIT), scrape it (INFO prometheus), profile it
 * (PROFILE) and defragment it (COMPACT).
 *
 * The main thread accepts connections and deals them to the others, each with its event loop. */
#include "commands.h"
#include "store.h"

#include <arpa/inet.h>
#include <err.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/thread.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

constexpr int DEFAULT_PORT = 6380;
constexpr int DEFAULT_THREADS = 4;
constexpr int MAX_THREADS = 256;
constexpr int MAX_UNSENT_BYTES = 1 << 20;

/* One for each thread, made at its start, so that a request needs no memory at the limit. */
static thread_local scratch *temporaries;

static void hang_up(struct bufferevent *client, void *)
{
    bufferevent_free(client);
}

static void on_event(struct bufferevent *client, short what, void *unused);

static void hang_up_once_sent(struct bufferevent *client)
{
    bufferevent_disable(client, EV_READ);
    bufferevent_setcb(client, nullptr, hang_up, on_event, nullptr);
    if (evbuffer_get_length(bufferevent_get_output(client)) == 0)
        bufferevent_free(client);
}

static void on_event(struct bufferevent *client, short what, void *unused)
{
    if (what == (BEV_EVENT_READING | BEV_EVENT_EOF))
        hang_up_once_sent(client);
    else
        hang_up(client, unused);
}

/* Runs when input arrives and when output has drained: a client that does not read its replies is
 * not read from either. */
static void serve(struct bufferevent *client, void *)
{
    struct evbuffer *in = bufferevent_get_input(client);
    struct evbuffer *out = bufferevent_get_output(client);
    while (evbuffer_get_length(out) < MAX_UNSENT_BYTES) {
        struct request request = {.temporaries = temporaries};
        struct text input = {(const char *)evbuffer_pullup(in, -1), evbuffer_get_length(in)};
        size_t length = request_parse(input, &request);
        if (length > 0 && request.count > 0)
            command_run(&request, out);
        scratch_reset(temporaries);
        if (request.error) {
            evbuffer_add_printf(out, "-ERR Protocol error: %s\r\n", request.error);
            hang_up_once_sent(client);
            return;
        }
        if (length == 0) {
            bufferevent_enable(client, EV_READ);
            return;
        }
        evbuffer_drain(in, length);
    }
    bufferevent_disable(client, EV_READ);
}

static void adopt(evutil_socket_t connection, short, void *loop)
{
    struct bufferevent *client = bufferevent_socket_new(loop, connection, BEV_OPT_CLOSE_ON_FREE);
    if (!client) {
        close(connection);
        return;
    }
    bufferevent_setcb(client, serve, serve, on_event, nullptr);
    bufferevent_enable(client, EV_READ);
}

static void *run_loop(void *loop)
{
    if (!(temporaries = scratch_create()))
        errx(EXIT_FAILURE, "out of memory");
    event_base_loop(loop, EVLOOP_NO_EXIT_ON_EMPTY);
    return nullptr;
}

static struct event_base *start_loop()
{
    pthread_t thread;
    struct event_base *loop = event_base_new();
    if (!loop || pthread_create(&thread, nullptr, run_loop, loop) != 0)
        errx(EXIT_FAILURE, "cannot start a thread");
    return loop;
}

/* Port 0 takes any free one. */
static int listen_on_loopback(uint16_t port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || evutil_make_listen_socket_reuseable(listener) != 0 ||
        setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0)
        err(EXIT_FAILURE, "cannot listen on port %u", port);
    printf("listening on 127.0.0.1:%u\n", ntohs(address.sin_port));
    fflush(stdout);
    return listener;
}

static long number(const char *name, const char *text, long least, long most)
{
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < least || value > most)
        errx(2, "%s is %ld to %ld, not '%s'\nusage: kv-server [PORT [THREADS]]", name, least, most,
             text);
    return value;
}

int main(int argc, char **argv)
{
    if (argc > 3)
        errx(2, "unexpected argument '%s'", argv[3]);
    long port = argc > 1 ? number("PORT", argv[1], 0, UINT16_MAX) : DEFAULT_PORT;
    long threads = argc > 2 ? number("THREADS", argv[2], 1, MAX_THREADS) : DEFAULT_THREADS;

    signal(SIGPIPE, SIG_IGN);
    evthread_use_pthreads();
    store_init();
    struct event_base *loops[MAX_THREADS] = {};
    for (long i = 0; i < threads; i++)
        loops[i] = start_loop();

    int listener = listen_on_loopback((uint16_t)port);
    for (long turn = 0;; turn = (turn + 1) % threads) {
        int connection = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK);
        if (connection < 0) {
            warn("accept");
            sleep(1);
        } else if (event_base_once(loops[turn], connection, EV_WRITE, adopt, loops[turn],
                                   nullptr)) {
            close(connection);
        }
    }
}
