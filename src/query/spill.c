#include "query/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/bytes.h"

enum { READ_AHEAD = 128 * KIB, CIPHER_BLOCK_SIZE = 16 };

/* Followed by the key, the record key, the document and the metadata. */
struct entry_header {
    int64_t deadline_ms;
    uint64_t serial;
    const struct origin *origin;
    uint32_t key_size;
    uint32_t metadata_size;
    uint32_t record_size;
    uint32_t document_size;
};

void spill_entry_add(struct buffer *out, struct slice key, struct row row) {
    struct entry_header header = {row.deadline_ms,
                                  row.serial,
                                  row.origin,
                                  (uint32_t)key.size,
                                  (uint32_t)row.metadata.size,
                                  (uint32_t)row.record.size,
                                  (uint32_t)row.document.size};
    buffer_add(out, slice_of(&header, sizeof header));
    buffer_add(out, key);
    buffer_add(out, row.record);
    buffer_add(out, row.document);
    buffer_add(out, row.metadata);
}

static size_t entry_size(const uint8_t *entry) {
    struct entry_header header;
    memcpy(&header, entry, sizeof header);
    return sizeof header + header.key_size + header.record_size + header.document_size + header.metadata_size;
}

struct slice spill_entry_key(const uint8_t *entry, size_t key_size) {
    return slice_of(entry + sizeof(struct entry_header), key_size);
}

size_t spill_entry_read(const uint8_t *entry, struct slice *key, struct row *row) {
    struct entry_header header;
    memcpy(&header, entry, sizeof header);
    *key = slice_of(entry + sizeof header, header.key_size);
    row->record = slice_of(key->data + key->size, header.record_size);
    row->document = slice_of(row->record.data + row->record.size, header.document_size);
    row->metadata = slice_of(row->document.data + row->document.size, header.metadata_size);
    row->deadline_ms = header.deadline_ms;
    row->serial = header.serial;
    row->origin = header.origin;
    return entry_size(entry);
}

static bool file_failed(const struct spill *spill, const char *verb, struct error *err) {
    return error_set(err, errno == ENOSPC || errno == EDQUOT ? ERROR_OUT_OF_DISK_SPACE : ERROR_FILE_NOT_OPEN,
                     "could not %s a temporary file in %s: %s", verb, spill->directory, strerror(errno));
}

/* Encrypts, or decrypts, the bytes that lie at that offset of the file. */
static void apply_cipher(const struct spill *spill, size_t offset, uint8_t *bytes, size_t size) {
    uint8_t block[CIPHER_BLOCK_SIZE] = {0};
    store_be64(block + sizeof(uint64_t), offset / CIPHER_BLOCK_SIZE);
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    int done = 0;
    bool ok = cipher != NULL && EVP_EncryptInit_ex(cipher, EVP_aes_128_ctr(), NULL, spill->key, block) &&
              EVP_EncryptUpdate(cipher, block, &done, block, (int)(offset % CIPHER_BLOCK_SIZE));
    for (size_t at = 0; ok && at < size; at += (size_t)done) {
        ok = EVP_EncryptUpdate(cipher, bytes + at, &done, bytes + at, (int)min_size(size - at, INT_MAX));
    }
    ASSERT(ok);
    EVP_CIPHER_CTX_free(cipher);
}

static bool open_file(struct spill *spill, struct error *err) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/spill-XXXXXX", spill->directory);
    arc4random_buf(spill->key, sizeof spill->key);
    spill->file = mkostemp(path, O_CLOEXEC);
    spill->has_file = spill->file >= 0;
    return (spill->has_file && unlink(path) == 0) || file_failed(spill, "create", err);
}

bool spill_flush(struct spill *spill, struct error *err) {
    if (!spill->has_file && !open_file(spill, err)) {
        return false;
    }
    struct statvfs disk;
    if (fstatvfs(spill->file, &disk) == 0 && disk.f_bavail * disk.f_frsize < SPILL_DISK_FREE_MIN + spill->tail.size) {
        return error_set(err, ERROR_OUT_OF_DISK_SPACE,
                         "the query needs a temporary file, but the disk of %s has less than %d MiB free",
                         spill->directory, SPILL_DISK_FREE_MIN / MIB);
    }
    apply_cipher(spill, spill->file_size, spill->tail.data, spill->tail.size);
    for (struct slice rest = buffer_slice(&spill->tail); rest.size > 0;) {
        ssize_t written = write(spill->file, rest.data, rest.size);
        if (written < 0 && errno != EINTR) {
            return file_failed(spill, "write", err);
        }
        rest = slice_after(rest, written < 0 ? 0 : (size_t)written);
    }
    spill->file_size += spill->tail.size;
    spill->tail.size = 0;
    return true;
}

bool spill_add(struct spill *spill, struct slice key, struct row row, struct error *err) {
    spill_entry_add(&spill->tail, key, row);
    return spill->tail.size <= spill->memory_bytes || spill_flush(spill, err);
}

void spill_free(struct spill *spill) {
    if (spill->has_file) {
        close(spill->file);
    }
    buffer_free(&spill->tail);
    *spill = (struct spill){0};
}

/* Gives the file's bytes at the reader's offset, at least `size` of them. */
static bool read_window(struct spill_reader *reader, size_t size, const uint8_t **out, struct error *err) {
    struct buffer *window = &reader->window;
    if (reader->offset + size > reader->window_offset + window->size) {
        size_t available = min_size(reader->end, reader->spill->file_size) - reader->offset;
        window->size = 0;
        buffer_extend(window, max_size(size, min_size(READ_AHEAD, available)));
        reader->window_offset = reader->offset;
        for (size_t done = 0; done < window->size;) {
            errno = EIO; /* For a file that ends too soon. */
            ssize_t got =
                pread(reader->spill->file, window->data + done, window->size - done, (off_t)(reader->offset + done));
            if (got <= 0 && errno != EINTR) {
                return file_failed(reader->spill, "read", err);
            }
            done += got < 0 ? 0 : (size_t)got;
        }
        apply_cipher(reader->spill, reader->offset, window->data, window->size);
    }
    *out = window->data + (reader->offset - reader->window_offset);
    return true;
}

bool spill_read(struct spill_reader *reader, struct slice *key, struct row *out, struct error *err) {
    const struct spill *spill = reader->spill;
    const uint8_t *entry = NULL;
    if (reader->offset == reader->end) {
        *key = (struct slice){0};
        *out = (struct row){0};
        return true;
    }
    if (reader->offset >= spill->file_size) {
        entry = spill->tail.data + (reader->offset - spill->file_size);
    } else if (!read_window(reader, sizeof(struct entry_header), &entry, err) ||
               !read_window(reader, entry_size(entry), &entry, err)) {
        return false;
    }
    reader->offset += spill_entry_read(entry, key, out);
    return true;
}

void spill_reader_free(struct spill_reader *reader) {
    buffer_free(&reader->window);
    *reader = (struct spill_reader){0};
}
