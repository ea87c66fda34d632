/* The commands, and their replies. */
#ifndef KV_COMMANDS_H
#define KV_COMMANDS_H

#include "request.h"

#include <event2/buffer.h>

/* The request has at least one word. */
void command_run(const struct request *request, struct evbuffer *out);

#endif
