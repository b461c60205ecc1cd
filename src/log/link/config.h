/* log/link/config.h: a replica set's configuration, as rs.conf() shows it. It says who should be members; the primary
 * then brings Raft's own list of voters into line (log/set/membership.c). */
#pragma once

#include "base/error.h"
#include "doc/builder.h"

enum {
    SET_MEMBERS_MAX = 7,
    SET_NAME_SIZE = 128, /* These sizes include the NUL. */
    HOST_SIZE = 264,
    MEMBER_TAGS_SIZE = 512,
};

struct set_member {
    int32_t number; /* Its _id. */
    char host[HOST_SIZE];
    double priority; /* 0 if it is never to be primary, as it must be for one that is hidden or has no vote. */
    bool is_hidden;
    bool votes;
    uint8_t tags[MEMBER_TAGS_SIZE]; /* A BSON document. */
};

/* It holds no pointer, so it can be copied. A zeroed one has no members. */
struct set_config {
    char name[SET_NAME_SIZE];
    int32_t version;
    int32_t election_timeout_ms;
    int32_t log_megabytes;
    size_t member_count;
    struct set_member members[SET_MEMBERS_MAX];
};

/* Refuses by name what Ebb lacks, such as arbiters and delayed members. */
MUST_USE bool config_parse(struct slice document, struct set_config *out, struct error *err);
struct slice config_encode(const struct set_config *config, struct arena *arena);

/* NULL if no member has that address. */
const struct set_member *config_find(const struct set_config *config, const char *host);
double config_priority(const struct set_config *config, const char *host); /* 0 if no member has that address. */
size_t config_count_voters(const struct set_config *config);
struct slice config_member_tags(const struct set_member *member);
