/* base/digest.h: the SHA-256 of bytes that come in pieces, as sha256sum prints it. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* A zeroed one has had no bytes. */
struct digest {
    struct evp_md_ctx_st *context;
};

void digest_add(struct digest *digest, struct slice bytes);
/* Gives the sum in hexadecimal, and starts afresh. */
const char *digest_finish(struct digest *digest, struct arena *arena);
void digest_free(struct digest *digest);

/* The sum of a whole file. */
MUST_USE bool digest_file(const char *path, struct arena *arena, const char **sum, struct error *err);
