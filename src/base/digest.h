/* base/digest.h: the SHA-256 of bytes that come in pieces, as sha256sum prints it. */
#pragma once

#include "base/arena.h"

/* A zeroed one has had no bytes. */
struct digest {
    struct evp_md_ctx_st *context;
};

void digest_add(struct digest *digest, struct slice bytes);
/* Gives the sum in hexadecimal, and starts afresh. */
const char *digest_finish(struct digest *digest, struct arena *arena);
void digest_free(struct digest *digest);
