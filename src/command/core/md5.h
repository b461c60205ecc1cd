/* command/core/md5.h: the MD5 sums of dbHash and filemd5. They compare copies, and prove nothing against a forger. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct md5 {
    struct evp_md_ctx_st *context;
    struct arena *arena;
};

/* It lasts as long as the arena. Fails if OpenSSL is set to refuse MD5. */
MUST_USE bool md5_begin(struct arena *arena, struct md5 *out, struct error *err);
void md5_add(struct md5 md5, struct slice bytes);
/* The sum in hexadecimal, in the arena. */
struct slice md5_finish(struct md5 md5);
