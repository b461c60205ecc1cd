#include "base/digest.h"

#include <openssl/evp.h>
#include <stdio.h>

#include "base/files.h"

void digest_add(struct digest *digest, struct slice bytes) {
    if (digest->context == NULL) {
        digest->context = EVP_MD_CTX_new();
        bool is_ready = digest->context != NULL && EVP_DigestInit_ex(digest->context, EVP_sha256(), NULL) == 1;
        ASSERT(is_ready);
    }
    int status = EVP_DigestUpdate(digest->context, bytes.data, bytes.size);
    ASSERT(status == 1);
}

const char *digest_finish(struct digest *digest, struct arena *arena) {
    uint8_t sum[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    digest_add(digest, (struct slice){0});
    int status = EVP_DigestFinal_ex(digest->context, sum, &size);
    ASSERT(status == 1);
    digest_free(digest);
    char *text = arena_alloc(arena, 2 * size + 1);
    for (size_t i = 0; i < size; i++) {
        snprintf(text + 2 * i, 3, "%02x", sum[i]);
    }
    return text;
}

void digest_free(struct digest *digest) {
    EVP_MD_CTX_free(digest->context);
    digest->context = NULL;
}

bool digest_file(const char *path, struct arena *arena, const char **sum, struct error *err) {
    struct digest digest = {0};
    struct arena scratch = {0};
    bool ok = true;
    bool has_more = true;
    for (int64_t offset = 0; ok && has_more; offset += MIB) {
        struct slice piece;
        ok = files_read_part(path, offset, MIB, &scratch, &piece, err);
        digest_add(&digest, piece);
        has_more = piece.size == MIB;
        arena_reset(&scratch);
    }
    *sum = digest_finish(&digest, arena);
    arena_free(&scratch);
    return ok;
}
