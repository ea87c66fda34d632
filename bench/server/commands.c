#include "commands.h"

#include "memory.h"
#include "store.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

#define OUT_OF_MEMORY "-OOM the memory limit is reached\r\n"
#define WRONG_TYPE "-WRONGTYPE the key holds another kind of value\r\n"

struct call {
    const struct text *arguments;
    size_t count;
    struct evbuffer *out;
    struct place place; /* of the first argument, locked, for a command with a key type */
};

static bool is_word(struct text text, const char *word)
{
    return text.size == strlen(word) && strncasecmp(text.bytes, word, text.size) == 0;
}

static void reply(struct call *call, const char *line)
{
    evbuffer_add(call->out, line, strlen(line));
}

static void reply_number(struct call *call, size_t number)
{
    evbuffer_add_printf(call->out, ":%zu\r\n", number);
}

static void reply_bytes(struct call *call, const char *bytes, size_t size)
{
    evbuffer_add_printf(call->out, "$%zu\r\n", size);
    evbuffer_add(call->out, bytes, size);
    reply(call, "\r\n");
}

static void ping(struct call *call)
{
    if (call->count)
        reply_bytes(call, call->arguments[0].bytes, call->arguments[0].size);
    else
        reply(call, "+PONG\r\n");
}

/* The old value goes only once the new one is in. */
static void set(struct call *call)
{
    if (!store_push(&call->place, call->arguments[1])) {
        reply(call, OUT_OF_MEMORY);
        return;
    }
    call->place.entry->is_list = false;
    while (call->place.entry->length > 1)
        store_pop(&call->place);
    reply(call, "+OK\r\n");
}

static void get(struct call *call)
{
    const struct entry *entry = call->place.entry;
    if (entry)
        reply_bytes(call, entry->oldest->bytes, entry->oldest->size);
    else
        reply(call, "$-1\r\n");
}

/* At the limit, the values before the one that did not fit stay in the list. */
static void lpush(struct call *call)
{
    for (size_t i = 1; i < call->count; i++) {
        if (!store_push(&call->place, call->arguments[i])) {
            reply(call, OUT_OF_MEMORY);
            return;
        }
        call->place.entry->is_list = true;
    }
    reply_number(call, call->place.entry->length);
}

static void rpop(struct call *call)
{
    get(call);
    if (call->place.entry)
        store_pop(&call->place);
}

static void del(struct call *call)
{
    size_t deleted = 0;
    for (size_t i = 0; i < call->count; i++) {
        struct place place = store_lock(call->arguments[i]);
        deleted += place.entry != nullptr;
        while (place.entry)
            store_pop(&place);
        store_unlock(&place);
    }
    reply_number(call, deleted);
}

static void dbsize(struct call *call)
{
    reply_number(call, store_count());
}

static void flushall(struct call *call)
{
    store_clear();
    reply(call, "+OK\r\n");
}

static void compact(struct call *call)
{
    store_compact();
    reply(call, "+OK\r\n");
}

/* Returns 0 or an errno value. */
static int reply_file(struct call *call, int file)
{
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    void *bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        return errno;
    reply_bytes(call, bytes, size);
    munmap(bytes, size);
    return 0;
}

/* A reply starts with its length, so the profile goes to a file in memory first. */
static void profile(struct call *call)
{
    int file = memfd_create("profile", MFD_CLOEXEC);
    int error = file < 0 ? errno : memory_write_profile(file);
    if (file >= 0 && !error)
        error = reply_file(call, file);
    if (error)
        evbuffer_add_printf(call->out, "-ERR no profile: %s\r\n", strerror(error));
    if (file >= 0)
        close(file);
}

/* INFO, INFO json or INFO prometheus. */
static void info(struct call *call)
{
    char report[1 << 16];
    struct text format = call->count ? call->arguments[0] : (struct text){"", 0};
    size_t size = memory_report(report, sizeof report,
                                is_word(format, "json")         ? MTPOOL_FORMAT_JSON
                                : is_word(format, "prometheus") ? MTPOOL_FORMAT_PROMETHEUS
                                                                : MTPOOL_FORMAT_TEXT);
    if (size < sizeof report)
        reply_bytes(call, report, size);
    else
        reply(call, "-ERR the report is too long\r\n");
}

static const struct command {
    const char *name;
    void (*run)(struct call *call);
    size_t least, most; /* arguments */
    enum { NO_KEY, ANY_KEY, STRING_KEY, LIST_KEY } key;
} commands[] = {
    {"GET", get, 1, 1, STRING_KEY},
    {"SET", set, 2, 2, ANY_KEY},
    {"LPUSH", lpush, 2, MAX_WORDS, LIST_KEY},
    {"RPOP", rpop, 1, 1, LIST_KEY},
    {"DEL", del, 1, MAX_WORDS, NO_KEY},
    {"PING", ping, 0, 1, NO_KEY},
    {"DBSIZE", dbsize, 0, 0, NO_KEY},
    {"FLUSHALL", flushall, 0, 0, NO_KEY},
    {"INFO", info, 0, 1, NO_KEY},
    {"PROFILE", profile, 0, 0, NO_KEY},
    {"COMPACT", compact, 0, 0, NO_KEY},
    {},
};

static void run_on_key(const struct command *command, struct call *call)
{
    call->place = store_lock(call->arguments[0]);
    const struct entry *entry = call->place.entry;
    if (entry && command->key == (entry->is_list ? STRING_KEY : LIST_KEY))
        reply(call, WRONG_TYPE);
    else
        command->run(call);
    store_unlock(&call->place);
}

void command_run(const struct request *request, struct evbuffer *out)
{
    struct call call = {.arguments = request->words + 1, .count = request->count - 1, .out = out};
    const struct command *command = commands;
    while (command->name && !is_word(request->words[0], command->name))
        command++;
    if (!command->name)
        reply(&call, "-ERR unknown command\r\n");
    else if (call.count < command->least || call.count > command->most)
        evbuffer_add_printf(out, "-ERR wrong number of arguments for %s\r\n", command->name);
    else if (command->key == NO_KEY)
        command->run(&call);
    else
        run_on_key(command, &call);
}
