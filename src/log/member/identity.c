/* The file that says which member of which set a data directory is. */
#include <stdio.h>
#include <xxhash.h>

#include "base/files.h"
#include "doc/validate.h"
#include "log/member/state.h"

enum { FOUNDING_FILES = 2 }; /* Of a new log: its metadata and its first entry. */

static uint64_t identity_checksum(const struct identity *identity) {
    const struct era *era = &identity->era;
    const uint64_t fields[] = {era->term,      era->parent_term,  era->last_index,
                               era->last_term, era->commit_index, era->has_diverged};
    uint64_t seed = 0; /* It stays 0 without an era, as format 1 has it. */
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        seed = seed * 31 + fields[i];
    }
    return XXH3_64bits_withSeed(identity->host, strlen(identity->host), seed + identity->id * 3 + identity->set_id);
}

/* A join that was cut short leaves no identity, and a log that has not been used. */
static bool decode_identity(const struct replica_paths *paths, struct slice stored, struct arena *arena,
                            struct identity *out) {
    struct error err;
    if (stored.size == 0) {
        struct file_list log = {0};
        return !files_list(paths->log, arena, &log, &err) || log.count <= FOUNDING_FILES;
    }
    if (!document_validate(stored, &err)) {
        return false;
    }
    *out = (struct identity){
        .id = link_number(stored, "id"), .set_id = link_number(stored, "setId"), .era = era_in(stored)};
    snprintf(out->host, sizeof out->host, "%s", link_text(stored, "host"));
    return out->id != 0 && out->set_id != 0 && link_number(stored, "checksum") == identity_checksum(out);
}

bool identity_load(const struct replica_paths *paths, const char *name, struct identity *out, struct error *err) {
    struct arena arena = {0};
    struct slice stored;
    *out = (struct identity){0};
    bool ok = files_read(paths->identity, &arena, &stored, err) &&
              (decode_identity(paths, stored, &arena, out) ||
               files_fail_damaged(err, "\"%s\" is missing or damaged", paths->identity));
    if (ok && stored.size > 0) {
        const char *joined = link_text(stored, "set");
        ok = (name != NULL && strcmp(name, joined) == 0) ||
             error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG,
                       "the data belongs to replica set \"%s\"; start with that name as --replSet or, to take the data "
                       "out of the set for good, remove \"%s\"",
                       joined, paths->folder);
    }
    arena_free(&arena);
    return ok;
}

bool identity_save(struct replica *replica, const struct identity *identity, struct error *err) {
    struct arena arena = {0};
    struct builder stored = builder_document(&arena);
    builder_add(&stored, "set", value_text(replica->options.name));
    builder_add(&stored, "host", value_text(identity->host));
    link_add_number(&stored, "id", identity->id);
    link_add_number(&stored, "setId", identity->set_id);
    era_add(&stored, &identity->era);
    link_add_number(&stored, "checksum", identity_checksum(identity));
    bool ok = files_replace(replica->paths.identity, builder_finish(&stored), err);
    arena_free(&arena);
    return ok;
}
