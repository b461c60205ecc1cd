#include "command/access/restrictions.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "command/core/options.h"

struct range {
    struct ip_address base;
    size_t bits;
};

static bool parse_range(struct value given, struct range *out) {
    char text[INET6_ADDRSTRLEN + sizeof "/128"];
    if (given.type != BSON_TYPE_UTF8 || given.bytes.size >= sizeof text ||
        (size_t)snprintf(text, sizeof text, "%.*s", SLICE_ARGS(given.bytes)) != given.bytes.size) {
        return false;
    }
    char *length = text;
    strsep(&length, "/");
    bool is_ipv6 = strchr(text, ':') != NULL;
    *out = (struct range){.base.size = is_ipv6 ? sizeof(struct in6_addr) : sizeof(struct in_addr)};
    out->bits = length != NULL ? strtoul(length, NULL, 10) : out->base.size * CHAR_BIT;
    return inet_pton(is_ipv6 ? AF_INET6 : AF_INET, text, out->base.bytes) == 1 &&
           (length == NULL || (length[0] != '\0' && length[strspn(length, "0123456789")] == '\0')) &&
           out->bits <= out->base.size * CHAR_BIT;
}

static bool range_holds(const struct range *range, const struct ip_address *address) {
    size_t whole = range->bits / CHAR_BIT;
    size_t rest = range->bits % CHAR_BIT;
    return range->base.size == address->size && memcmp(range->base.bytes, address->bytes, whole) == 0 &&
           (rest == 0 || (range->base.bytes[whole] ^ address->bytes[whole]) >> (CHAR_BIT - rest) == 0);
}

static bool check_ranges(struct slice ranges, struct arena *arena, struct error *err) {
    FOR_EACH_FIELD (given, ranges) {
        struct range range;
        if (!parse_range(given.value, &range)) {
            return error_set(err, ERROR_BAD_VALUE,
                             "authenticationRestrictions take addresses and ranges such as \"10.0.0.0/8\", not %s",
                             value_describe(arena, given.value));
        }
    }
    return true;
}

bool restrictions_check(struct slice restrictions, struct arena *arena, struct error *err) {
    struct ends {
        struct slice client;
        struct slice server;
    } ends;
    static const struct option_spec options[] = {
        {"clientSource", OPTION_ARRAY, offsetof(struct ends, client), .not_null = true},
        {"serverAddress", OPTION_ARRAY, offsetof(struct ends, server), .not_null = true},
        {0},
    };
    if (restrictions.size > RESTRICTIONS_SIZE_MAX) {
        return error_set(err, ERROR_BAD_VALUE, "authenticationRestrictions may have %d bytes", RESTRICTIONS_SIZE_MAX);
    }
    FOR_EACH_FIELD (one, restrictions) {
        if (one.value.type != BSON_TYPE_DOCUMENT) {
            return options_refuse_type("a user or role", "authenticationRestrictions", "an array of documents",
                                       one.value, err);
        }
        if (document_is_empty(one.value.bytes)) {
            return error_set(err, ERROR_BAD_VALUE,
                             "each of authenticationRestrictions needs clientSource or serverAddress");
        }
        if (!options_parse(options, "authenticationRestrictions", one.value.bytes, arena, &ends, err) ||
            !check_ranges(ends.client, arena, err) || !check_ranges(ends.server, arena, err)) {
            return false;
        }
    }
    return true;
}

static bool is_met(struct value ranges, const struct ip_address *address) {
    FOR_EACH_FIELD (given, ranges.bytes) {
        struct range range;
        if (parse_range(given.value, &range) && range_holds(&range, address)) {
            return true;
        }
    }
    return value_is_missing(ranges);
}

bool restrictions_admit(struct slice restrictions, const struct client *client) {
    FOR_EACH_FIELD (one, restrictions) {
        if (is_met(document_get(one.value.bytes, "clientSource"), &client->source) &&
            is_met(document_get(one.value.bytes, "serverAddress"), &client->destination)) {
            return true;
        }
    }
    return document_is_empty(restrictions);
}
