#include "bin/ebbd/flags.h"

#include <inttypes.h>

#include "base/text.h"
#include "doc/builder.h"
#include "log/config.h"

enum { PORT_DEFAULT = 27017, CONNECTIONS_DEFAULT = 10000, CONNECTIONS_MAX = 1000 * 1000, CACHE_GB_MAX = 10000 };
static const double CACHE_GB_MIN = 0.01;

enum flag_type { FLAG_SWITCH, FLAG_TEXT, FLAG_SECRET, FLAG_INTEGER, FLAG_GIGABYTES, FLAG_PARAMETER };

struct flag {
    const char *name;
    enum flag_type type;
    size_t offset;
    const char *placeholder;
    const char *help;
    int64_t min, max;
};

#define AT(field) offsetof(struct flags, field)
static const struct flag flag_table[] = {
    {"--dbpath", FLAG_TEXT, AT(dbpath), "DIR", "data directory, created if missing (default /data/db)"},
    {"--port", FLAG_INTEGER, AT(port), "N", "port to listen on; 0 picks a free one (default 27017)", 0, UINT16_MAX},
    {"--bind_ip", FLAG_TEXT, AT(bind_ip), "LIST", "addresses to listen on, with commas (default 127.0.0.1)"},
    {"--bind_ip_all", FLAG_SWITCH, AT(bind_ip_all), "", "listen on every IPv4 and IPv6 address"},
    {"--auth", FLAG_SWITCH, AT(auth), "", "let in only users, to do what their roles allow"},
    {"--noauth", FLAG_SWITCH, AT(no_auth), "", "let in anyone, even on addresses beyond loopback"},
    {"--keyFile", FLAG_TEXT, AT(key_file), "FILE", "the secret that members share; implies --auth"},
    {"--tlsMode", FLAG_TEXT, AT(tls.mode), "MODE", "disabled (default), allowTLS, preferTLS or requireTLS"},
    {"--tlsCertificateKeyFile", FLAG_TEXT, AT(tls.certificate_key_file), "PEM", "the server's certificates and key"},
    {"--tlsCertificateKeyFilePassword", FLAG_SECRET, AT(tls_password), "TEXT", "the password of that key"},
    {"--tlsCAFile", FLAG_TEXT, AT(tls.ca_file), "PEM", "the authorities for clients' and members' certificates"},
    {"--tlsCRLFile", FLAG_TEXT, AT(tls.crl_file), "PEM", "the certificates that they have revoked"},
    {"--tlsAllowConnectionsWithoutCertificates", FLAG_SWITCH, AT(tls.allows_no_certificate), "",
     "let clients show no certificate"},
    {"--tlsAllowInvalidCertificates", FLAG_SWITCH, AT(tls.allows_invalid_certificates), "",
     "do not verify certificates"},
    {"--tlsAllowInvalidHostnames", FLAG_SWITCH, AT(tls.allows_invalid_hostnames), "",
     "do not match members' certificates to their names"},
    {"--tlsDisabledProtocols", FLAG_TEXT, AT(tls.disabled_protocols), "LIST",
     "TLS1_2 or TLS1_3; older ones are always off"},
    {"--replSet", FLAG_TEXT, AT(replica_set), "NAME", "be a member of this replica set"},
    {"--maxConns", FLAG_INTEGER, AT(connections_max), "N", "most connections at once (default 10000)", 1,
     CONNECTIONS_MAX},
    {"--cacheSizeGB", FLAG_GIGABYTES, AT(cache_gb), "GB", "memory for the store (default: from the machine's)"},
    {"--wiredTigerCacheSizeGB", FLAG_GIGABYTES, AT(cache_gb), "GB", "the same, under mongod's name"},
    {"--setParameter", FLAG_PARAMETER, AT(parameters), "NAME=VALUE", "set a server parameter; may be repeated"},
    {"--logpath", FLAG_TEXT, AT(logpath), "FILE", "log to this file; an older one is renamed"},
    {"--logappend", FLAG_SWITCH, AT(logappend), "", "add to the older log file instead"},
    {"--quiet", FLAG_SWITCH, AT(quiet), "", "do not log connections"},
    {"--capabilities", FLAG_SWITCH, AT(capabilities), "", "print the supported commands and operators as JSON"},
    {"--version", FLAG_SWITCH, AT(version), "", "print the version"},
    {"--help", FLAG_SWITCH, AT(help), "", "print this text"},
};
#undef AT

static const struct flag *find_flag(struct slice name) {
    for (size_t i = 0; i < COUNT_OF(flag_table); i++) {
        if (slice_is(name, flag_table[i].name)) {
            return &flag_table[i];
        }
    }
    return NULL;
}

/* Anyone on the machine can read a command line, and getCmdLineOpts shows it. */
static bool take_secret(const struct flag *flag, char *text, char *target, struct error *err) {
    bool fits = snprintf(target, FLAG_SECRET_SIZE, "%s", text) < FLAG_SECRET_SIZE;
    memset(text, 'x', strlen(text));
    return fits || error_set(err, ERROR_BAD_VALUE, "%s must have fewer than %d bytes", flag->name, FLAG_SECRET_SIZE);
}

static bool store_value(const struct flag *flag, char *text, void *target, struct error *err) {
    char *end = NULL;
    switch (flag->type) {
    case FLAG_INTEGER: {
        int64_t number = *(int64_t *)target = strtoll(text, &end, 10);
        return (*end == '\0' && number >= flag->min && number <= flag->max) ||
               error_set(err, ERROR_BAD_VALUE, "%s must be a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"",
                         flag->name, flag->min, flag->max, text);
    }
    case FLAG_GIGABYTES: {
        double number = *(double *)target = strtod(text, &end);
        return (*end == '\0' && number >= CACHE_GB_MIN && number <= CACHE_GB_MAX) ||
               error_set(err, ERROR_BAD_VALUE, "%s must be a number from %g to %d, not \"%s\"", flag->name,
                         CACHE_GB_MIN, CACHE_GB_MAX, text);
    }
    case FLAG_SECRET:
        return take_secret(flag, text, target, err);
    case FLAG_PARAMETER:
        return parameters_assign(target, text, err);
    default:
        *(const char **)target = text;
        return true;
    }
}

/* Reads `--name`, `--name value` or `--name=value`, and moves *rest past it. */
static bool take_flag(char ***rest, struct flags *out, struct error *err) {
    char *word = *(*rest)++;
    struct slice name = slice_of(word, strcspn(word, "="));
    char *text = word[name.size] == '=' ? word + name.size + 1 : NULL;
    const struct flag *flag = find_flag(strcmp(word, "-h") == 0 ? slice_from_text("--help") : name);
    if (flag == NULL) {
        return error_set(err, ERROR_BAD_VALUE, "unknown option \"%.*s\"", SLICE_ARGS(name));
    }
    void *target = (char *)out + flag->offset;
    if (flag->type == FLAG_SWITCH) {
        *(bool *)target = true;
        return text == NULL || error_set(err, ERROR_BAD_VALUE, "%s takes no value", flag->name);
    }
    if (text == NULL && **rest != NULL && strncmp(**rest, "--", 2) != 0) {
        text = *(*rest)++;
    }
    if (text == NULL || text[0] == '\0') {
        return error_set(err, ERROR_BAD_VALUE, "%s needs a value: %s %s", flag->name, flag->name, flag->placeholder);
    }
    return store_value(flag, text, target, err);
}

bool flags_parse(int argc, char **argv, struct flags *out, struct error *err) {
    *out = (struct flags){.dbpath = "/data/db", .port = PORT_DEFAULT, .connections_max = CONNECTIONS_DEFAULT};
    parameters_set_defaults(&out->parameters);
    for (char **rest = argv + 1; rest < argv + argc;) {
        if (!take_flag(&rest, out, err)) {
            return false;
        }
    }
    if (out->bind_ip_all && out->bind_ip != NULL) {
        return error_set(err, ERROR_BAD_VALUE, "--bind_ip and --bind_ip_all exclude each other");
    }
    out->auth |= out->key_file != NULL;
    if (out->replica_set != NULL &&
        (strlen(out->replica_set) >= SET_NAME_SIZE || !text_is_valid(slice_from_text(out->replica_set)))) {
        return error_set(err, ERROR_BAD_VALUE, "--replSet must be UTF-8 text of fewer than %d bytes", SET_NAME_SIZE);
    }
    if (out->replica_set != NULL && out->auth && out->key_file == NULL) {
        return error_set(err, ERROR_BAD_VALUE,
                         "--replSet with --auth needs --keyFile, by which the members know each other");
    }
    if (out->auth && out->no_auth) {
        return error_set(err, ERROR_BAD_VALUE, "--noauth excludes --auth and --keyFile");
    }
    out->tls.password = out->tls_password[0] != '\0' ? out->tls_password : NULL;
    if (out->bind_ip == NULL) {
        out->bind_ip = out->bind_ip_all ? "*" : "127.0.0.1";
    }
    return true;
}

void flags_print_help(FILE *to) {
    enum { USAGE_WIDTH = 30 };
    fputs("Usage: ebbd [OPTION]...\nServes a document database for data that expires, over MongoDB's protocol.\n\n",
          to);
    for (size_t i = 0; i < COUNT_OF(flag_table); i++) {
        const struct flag *flag = &flag_table[i];
        int width = fprintf(to, "  %s %s", flag->name, flag->placeholder);
        bool fits = width < USAGE_WIDTH;
        fprintf(to, "%s%*s%s\n", fits ? "" : "\n", USAGE_WIDTH - (fits ? width : 0), "", flag->help);
    }
}

struct slice flags_describe(const struct flags *flags, struct arena *arena) {
    struct builder parsed = builder_document(arena);
    builder_open_document(&parsed, "net");
    builder_add(&parsed, "bindIp", value_text(flags->bind_ip));
    builder_add(&parsed, "port", value_integer(flags->port));
    builder_add(&parsed, "maxIncomingConnections", value_integer(flags->connections_max));
    if (flags->tls.mode != NULL) {
        builder_add(&parsed, "tls",
                    value_document(document_with(arena, document_empty(), "mode", value_text(flags->tls.mode))));
    }
    builder_close(&parsed);
    if (flags->auth) {
        builder_open_document(&parsed, "security");
        builder_add(&parsed, "authorization", value_text("enabled"));
        builder_add(&parsed, "keyFile", flags->key_file != NULL ? value_text(flags->key_file) : value_missing());
        builder_close(&parsed);
    }
    if (flags->replica_set != NULL) {
        builder_open_document(&parsed, "replication");
        builder_add(&parsed, "replSet", value_text(flags->replica_set));
        builder_close(&parsed);
    }
    builder_open_document(&parsed, "storage");
    builder_add(&parsed, "dbPath", value_text(flags->dbpath));
    builder_close(&parsed);
    if (flags->logpath != NULL) {
        builder_open_document(&parsed, "systemLog");
        builder_add(&parsed, "destination", value_text("file"));
        builder_add(&parsed, "path", value_text(flags->logpath));
        builder_add(&parsed, "logAppend", value_bool(flags->logappend));
        builder_close(&parsed);
    }
    return builder_finish(&parsed);
}
