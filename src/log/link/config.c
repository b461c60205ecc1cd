#include "log/link/config.h"

#include <stdio.h>

#include "base/bytes.h"
#include "base/text.h"
#include "doc/compare.h"
#include "doc/number.h"
#include "log/link/link.h"

enum {
    ELECTION_TIMEOUT_DEFAULT_MS = 500,
    ELECTION_TIMEOUT_MIN_MS = 200,
    ELECTION_TIMEOUT_MAX_MS = 60000,
    LOG_DEFAULT_MEGABYTES = 64,
    LOG_MAX_MEGABYTES = 4096,
    MEMBER_NUMBER_MAX = 255,
    PRIORITY_MAX = 1000,
};

/* MongoDB's fields that Ebb takes only at their default. */
struct fixed_field {
    const char *name;
    struct value value;
};

static const struct fixed_field fixed_member_fields[] = {
    {"arbiterOnly", {.type = BSON_TYPE_BOOL, .boolean = false}},
    {"buildIndexes", {.type = BSON_TYPE_BOOL, .boolean = true}},
    {"secondaryDelaySecs", {.type = BSON_TYPE_INT64, .int64 = 0}},
    {0},
};

static const struct fixed_field fixed_set_fields[] = {
    {"protocolVersion", {.type = BSON_TYPE_INT64, .int64 = 1}},
    {"writeConcernMajorityJournalDefault", {.type = BSON_TYPE_BOOL, .boolean = true}},
    {0},
};

static bool refuse_field(struct slice name, struct error *err) {
    return error_unsupported(err, ERROR_INVALID_REPLICA_SET_CONFIG,
                             "Ebb does not support \"%.*s\" in a replica set's configuration", SLICE_ARGS(name));
}

static bool check_fixed(const struct fixed_field *fixed, struct slice name, struct value value, struct error *err) {
    for (; fixed->name != NULL; fixed++) {
        if (slice_is(name, fixed->name)) {
            return value_equal(value, fixed->value, NULL) ||
                   error_unsupported(
                       err, ERROR_INVALID_REPLICA_SET_CONFIG,
                       "Ebb supports \"%s\" only at its default: every member holds all the data, as soon as it can",
                       fixed->name);
        }
    }
    return refuse_field(name, err);
}

static bool read_integer(const char *name, struct value value, int32_t min, int32_t max, int32_t *out,
                         struct error *err) {
    int64_t number = 0;
    if (!value_is_number(value) || !number_to_exact_int64(value, &number) || number < min || number > max) {
        return error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG, "%s must be a whole number from %d to %d", name, min,
                         max);
    }
    *out = (int32_t)number;
    return true;
}

static bool read_text(const char *name, struct value value, char *out, size_t size, struct error *err) {
    if (value.type != BSON_TYPE_UTF8 || value.bytes.size == 0 || value.bytes.size >= size ||
        text_has_nul(value.bytes)) {
        return error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG, "%s must be text of 1 to %zu bytes", name, size - 1);
    }
    snprintf(out, size, "%.*s", SLICE_ARGS(value.bytes));
    return true;
}

static bool read_tags(struct value tags, struct set_member *out, struct error *err) {
    tags = value_is_missing(tags) ? value_document(document_empty()) : tags;
    bool ok = tags.type == BSON_TYPE_DOCUMENT && tags.bytes.size <= sizeof out->tags;
    FOR_EACH_FIELD (tag, ok ? tags.bytes : document_empty()) {
        ok = ok && tag.value.type == BSON_TYPE_UTF8;
    }
    if (!ok) {
        return error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG,
                         "a member's tags must be a document of strings, of at most %d bytes", MEMBER_TAGS_SIZE);
    }
    memcpy(out->tags, tags.bytes.data, tags.bytes.size);
    return true;
}

static bool read_role(struct slice member, struct set_member *out, struct error *err) {
    struct value priority = document_get(member, "priority");
    struct value hidden = document_get(member, "hidden");
    struct value votes = document_get(member, "votes");
    out->priority = value_is_number(priority) ? number_to_double(priority) : value_is_missing(priority) ? 1 : -1;
    if (!(out->priority >= 0 && out->priority <= PRIORITY_MAX)) {
        return error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG, "priority must be a number from 0 to %d", PRIORITY_MAX);
    }
    if (!value_is_missing(hidden) && hidden.type != BSON_TYPE_BOOL && !value_is_number(hidden)) {
        return error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG, "hidden must be true or false");
    }
    int32_t vote_count = 1;
    if (!value_is_missing(votes) && !read_integer("votes", votes, 0, 1, &vote_count, err)) {
        return false;
    }
    out->is_hidden = value_is_true(hidden);
    out->votes = vote_count == 1;
    return out->priority == 0 || (out->votes && !out->is_hidden) ||
           error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG, "%s %s, so its priority must be 0", out->host,
                     out->is_hidden ? "is hidden" : "has no vote");
}

static bool is_read_from_member(struct slice name) {
    return slice_is(name, "_id") || slice_is(name, "host") || slice_is(name, "tags") || slice_is(name, "priority") ||
           slice_is(name, "hidden") || slice_is(name, "votes");
}

static bool read_member(struct value member, struct set_member *out, struct error *err) {
    if (member.type != BSON_TYPE_DOCUMENT) {
        return error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG, "a member must be a document with _id and host");
    }
    FOR_EACH_FIELD (field, member.bytes) {
        if (!is_read_from_member(field.name) && !check_fixed(fixed_member_fields, field.name, field.value, err)) {
            return false;
        }
    }
    char host[HOST_SIZE - sizeof ":65535"];
    return read_integer("a member's _id", document_get(member.bytes, "_id"), 0, MEMBER_NUMBER_MAX, &out->number, err) &&
           read_text("a member's host", document_get(member.bytes, "host"), host, sizeof host, err) &&
           link_normalise_host(host, out->host, err) && read_tags(document_get(member.bytes, "tags"), out, err) &&
           read_role(member.bytes, out, err);
}

static bool read_members(struct value members, struct set_config *out, struct error *err) {
    size_t count = members.type == BSON_TYPE_ARRAY ? document_count(members.bytes) : 0;
    if (count == 0 || count > SET_MEMBERS_MAX) {
        return error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG, "members must be an array of 1 to %d documents",
                         SET_MEMBERS_MAX);
    }
    FOR_EACH_FIELD (element, members.bytes) {
        struct set_member *member = &out->members[out->member_count++];
        if (!read_member(element.value, member, err)) {
            return false;
        }
        for (const struct set_member *other = out->members; other < member; other++) {
            if (other->number == member->number || strcmp(other->host, member->host) == 0) {
                return error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG,
                                 "member %d, \"%s\", has the _id or the host of another", member->number, member->host);
            }
        }
    }
    return true;
}

static bool read_settings(struct value settings, struct set_config *out, struct error *err) {
    bool ok = settings.type == BSON_TYPE_DOCUMENT ||
              error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG, "settings must be a document");
    FOR_EACH_FIELD (field, ok ? settings.bytes : document_empty()) {
        if (slice_is(field.name, "electionTimeoutMillis")) {
            ok = ok && read_integer("electionTimeoutMillis", field.value, ELECTION_TIMEOUT_MIN_MS,
                                    ELECTION_TIMEOUT_MAX_MS, &out->election_timeout_ms, err);
        } else if (slice_is(field.name, "logSizeMB")) {
            ok = ok && read_integer("logSizeMB", field.value, 1, LOG_MAX_MEGABYTES, &out->log_megabytes, err);
        } else {
            ok = ok && refuse_field(field.name, err);
        }
    }
    return ok;
}

bool config_parse(struct slice document, struct set_config *out, struct error *err) {
    *out = (struct set_config){
        .version = 1, .election_timeout_ms = ELECTION_TIMEOUT_DEFAULT_MS, .log_megabytes = LOG_DEFAULT_MEGABYTES};
    bool ok = read_text("the set's _id", document_get(document, "_id"), out->name, sizeof out->name, err) &&
              read_members(document_get(document, "members"), out, err);
    FOR_EACH_FIELD (field, document) {
        if (slice_is(field.name, "version")) {
            ok = ok && read_integer("version", field.value, 1, INT32_MAX, &out->version, err);
        } else if (slice_is(field.name, "settings")) {
            ok = ok && read_settings(field.value, out, err);
        } else if (!slice_is(field.name, "_id") && !slice_is(field.name, "members")) {
            ok = ok && check_fixed(fixed_set_fields, field.name, field.value, err);
        }
    }
    return ok;
}

static void add_fixed(struct builder *out, const struct fixed_field *fixed) {
    for (; fixed->name != NULL; fixed++) {
        builder_add(out, fixed->name, fixed->value);
    }
}

struct slice config_encode(const struct set_config *config, struct arena *arena) {
    struct builder out = builder_document(arena);
    builder_add(&out, "_id", value_text(config->name));
    builder_add(&out, "version", value_int32(config->version));
    builder_open_array(&out, "members");
    for (size_t i = 0; i < config->member_count; i++) {
        builder_open_document(&out, NULL);
        builder_add(&out, "_id", value_int32(config->members[i].number));
        builder_add(&out, "host", value_text(config->members[i].host));
        builder_add(&out, "tags", value_document(config_member_tags(&config->members[i])));
        builder_add(&out, "priority", value_double(config->members[i].priority));
        builder_add(&out, "hidden", value_bool(config->members[i].is_hidden));
        builder_add(&out, "votes", value_int32(config->members[i].votes));
        add_fixed(&out, fixed_member_fields);
        builder_close(&out);
    }
    builder_close(&out);
    add_fixed(&out, fixed_set_fields);
    builder_open_document(&out, "settings");
    builder_add(&out, "electionTimeoutMillis", value_int32(config->election_timeout_ms));
    builder_add(&out, "logSizeMB", value_int32(config->log_megabytes));
    builder_close(&out);
    return builder_finish(&out);
}

const struct set_member *config_find(const struct set_config *config, const char *host) {
    for (size_t i = 0; i < config->member_count; i++) {
        if (strcmp(config->members[i].host, host) == 0) {
            return &config->members[i];
        }
    }
    return NULL;
}

double config_priority(const struct set_config *config, const char *host) {
    const struct set_member *member = config_find(config, host);
    return member != NULL ? member->priority : 0;
}

size_t config_count_voters(const struct set_config *config) {
    size_t count = 0;
    for (size_t i = 0; i < config->member_count; i++) {
        count += config->members[i].votes;
    }
    return count;
}

struct slice config_member_tags(const struct set_member *member) {
    return slice_of(member->tags, load_le32(member->tags));
}
