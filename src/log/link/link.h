/* log/link/link.h: a connection between two members. It uses the port that clients use.
 *
 * The caller sends LINK_MAGIC and waits to be welcomed. Then it sends requests and gets replies, each one BSON
 * document; a reply with `code` is a failure. Every call here blocks, for a bounded time.
 *
 * Members apply each other's raw bytes, so the welcome names a data format, and a caller of another one hangs up. A
 * member of format 1 does not look for that. So the welcome also carries an error, which makes such a member hang up
 * and which later ones ignore. */
#pragma once

#include "base/error.h"
#include "log/link/config.h"

/* The first four bytes. As the size of a client's message they would be far too large. */
#define LINK_MAGIC "Ebb1"

enum {
    LINK_PROMPT_MS = 1000,   /* How long to wait for what a member can answer at once. */
    LINK_PATIENT_MS = 30000, /* And for what needs its disk. */
    LINK_CHUNK_BYTES = MIB,
};

/* What the program does to a new connection before it becomes a link, such as TLS and a login. `name` is the host's,
 * without its port. It may close *socket and put another in its place. */
struct link_guard {
    void *context;
    bool (*secure)(void *context, const char *name, int *socket, struct error *err);
};

/* The two ends of a new link: every member connection passes through one of these.
 * The caller closes the socket that link_dial() gives. `guard` may be NULL. */
MUST_USE bool link_dial(const struct link_guard *guard, const char *host, int *out, struct error *err);
MUST_USE bool link_welcome(int socket, struct error *err);

void link_set_timeout(int socket, int timeout_ms);
MUST_USE bool link_send(int socket, struct slice document, struct error *err);
MUST_USE bool link_send_failure(int socket, const struct error *failure, struct error *err);
MUST_USE bool link_receive(int socket, struct arena *arena, struct slice *out, struct error *err);
/* Sends, and receives the reply. A failure at the other end becomes err. */
MUST_USE bool link_call(int socket, struct slice request, struct arena *arena, struct slice *reply, struct error *err);

/* A field of a message; 0 or "" if it is absent or of another type. */
uint64_t link_number(struct slice message, const char *name);
const char *link_text(struct slice message, const char *name);
void link_add_number(struct builder *message, const char *name, uint64_t number);

/* "name:port" in lower case, as drivers compare addresses. The port defaults to 27017. */
MUST_USE bool link_normalise_host(const char *host, char out[HOST_SIZE], struct error *err);
