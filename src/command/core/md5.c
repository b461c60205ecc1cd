#include "command/core/md5.h"

#include <openssl/evp.h>

#include "base/buffer.h"

static void free_context(void *context) {
    EVP_MD_CTX_free(context);
}

bool md5_begin(struct arena *arena, struct md5 *out, struct error *err) {
    *out = (struct md5){EVP_MD_CTX_new(), arena};
    arena_defer(arena, free_context, out->context);
    return (out->context != NULL && EVP_DigestInit_ex(out->context, EVP_md5(), NULL) == 1) ||
           error_set(err, ERROR_INTERNAL, "this OpenSSL does not offer MD5");
}

void md5_add(struct md5 md5, struct slice bytes) {
    EVP_DigestUpdate(md5.context, bytes.data, bytes.size);
}

struct slice md5_finish(struct md5 md5) {
    uint8_t sum[EVP_MAX_MD_SIZE] = {0};
    unsigned size = 0;
    struct buffer text = {.arena = md5.arena};
    EVP_DigestFinal_ex(md5.context, sum, &size);
    for (unsigned i = 0; i < size; i++) {
        buffer_format(&text, "%02x", sum[i]);
    }
    return buffer_slice(&text);
}
