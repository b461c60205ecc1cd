#include "bin/ebbd/flag_table.h"

#include "doc/builder.h"

enum { CONNECTIONS_MAX = 1000 * 1000, CACHE_GB_MAX = 10000 };

#define AT(field) offsetof(struct flags, field)
const struct flag flag_table[] = {
    {"--config", NULL, FLAG_TEXT, AT(config), "FILE", "read settings from mongod's YAML; flags win", .alias = "-f"},
    {"--dbpath", "storage.dbPath", FLAG_TEXT, AT(dbpath), "DIR",
     "data directory, created if missing (default /data/db)"},
    {"--port", "net.port", FLAG_INTEGER, AT(port), "N", "port to listen on; 0 picks a free one (default 27017)", 0,
     UINT16_MAX},
    {"--bind_ip", "net.bindIp", FLAG_TEXT, AT(bind_ip), "LIST",
     "addresses to listen on, with commas (default 127.0.0.1)"},
    {"--bind_ip_all", "net.bindIpAll", FLAG_SWITCH, AT(bind_ip_all), "", "listen on every IPv4 and IPv6 address"},
    {"--httpPort", "net.http.port", FLAG_INTEGER, AT(http_port), "N",
     "serve the status page, /metrics and /healthz (default: off)", 0, UINT16_MAX},
    {"--httpBindIp", "net.http.bindIp", FLAG_TEXT, AT(http_bind_ip), "LIST",
     "addresses for that; it asks for no login (default 127.0.0.1)"},
    {"--auth", "security.authorization", FLAG_SWITCH, AT(auth), "", "let in only users, to do what their roles allow",
     .word = "enabled"},
    {"--noauth", "security.authorization", FLAG_SWITCH, AT(no_auth), "",
     "let in anyone, even on addresses beyond loopback", .word = "disabled"},
    {"--keyFile", "security.keyFile", FLAG_TEXT, AT(key_file), "FILE", "the secret that members share; implies --auth"},
    {"--tlsMode", "net.tls.mode", FLAG_TEXT, AT(tls.mode), "MODE",
     "disabled (default), allowTLS, preferTLS or requireTLS"},
    {"--tlsCertificateKeyFile", "net.tls.certificateKeyFile", FLAG_TEXT, AT(tls.certificate_key_file), "PEM",
     "the server's certificates and key"},
    {"--tlsCertificateKeyFilePassword", "net.tls.certificateKeyFilePassword", FLAG_SECRET, AT(tls.password), "TEXT",
     "the password of that key"},
    {"--tlsCAFile", "net.tls.CAFile", FLAG_TEXT, AT(tls.ca_file), "PEM",
     "the authorities for clients' and members' certificates"},
    {"--tlsCRLFile", "net.tls.CRLFile", FLAG_TEXT, AT(tls.crl_file), "PEM", "the certificates that they have revoked"},
    {"--tlsAllowConnectionsWithoutCertificates", "net.tls.allowConnectionsWithoutCertificates", FLAG_SWITCH,
     AT(tls.allows_no_certificate), "", "let clients show no certificate"},
    {"--tlsAllowInvalidCertificates", "net.tls.allowInvalidCertificates", FLAG_SWITCH,
     AT(tls.allows_invalid_certificates), "", "do not verify certificates"},
    {"--tlsAllowInvalidHostnames", "net.tls.allowInvalidHostnames", FLAG_SWITCH, AT(tls.allows_invalid_hostnames), "",
     "do not match members' certificates to their names"},
    {"--tlsDisabledProtocols", "net.tls.disabledProtocols", FLAG_TEXT, AT(tls.disabled_protocols), "LIST",
     "TLS1_2 or TLS1_3; older ones are always off"},
    {"--replSet", "replication.replSet", FLAG_TEXT, AT(replica_set), "NAME", "be a member of this replica set",
     .alias = "replication.replSetName"},
    {"--maxConns", "net.maxIncomingConnections", FLAG_INTEGER, AT(connections_max), "N",
     "most connections at once (default 10000)", 1, CONNECTIONS_MAX},
    {"--cacheSizeGB", "storage.wiredTiger.engineConfig.cacheSizeGB", FLAG_REAL, AT(cache_gb), "GB",
     "memory for the store (default: from the machine's)", 0.01, CACHE_GB_MAX, .alias = "--wiredTigerCacheSizeGB"},
    {"--setParameter", "setParameter", FLAG_PARAMETER, AT(parameters), "NAME=VALUE",
     "set a server parameter; may be repeated"},
    {"--slowms", "operationProfiling.slowOpThresholdMs", FLAG_INTEGER, AT(slow_ms), "MS",
     "log operations that take this long (default 100)", -1, INT32_MAX},
    {"--slowOpSampleRate", "operationProfiling.slowOpSampleRate", FLAG_REAL, AT(slow_sample_rate), "SHARE",
     "the share of them to log (default 1)", 0, 1},
    {"--logpath", "systemLog.path", FLAG_TEXT, AT(log.path), "FILE", "log to this file; an older one is renamed"},
    {"--syslog", NULL, FLAG_SWITCH, AT(log.uses_syslog), "", "log to syslog"},
    {"--logappend", "systemLog.logAppend", FLAG_SWITCH, AT(log.appends), "", "add to the older log file instead"},
    {"--logRotate", "systemLog.logRotate", FLAG_TEXT, AT(log.rotation), "HOW",
     "on SIGUSR1 or SIGHUP: reopen (default), or rename first"},
    {"--quiet", "systemLog.quiet", FLAG_SWITCH, AT(quiet), "", "do not log connections"},
    {"--fork", "processManagement.fork", FLAG_SWITCH, AT(forks), "",
     "go on in the background; needs --logpath or --syslog"},
    {"--pidfilepath", "processManagement.pidFilePath", FLAG_TEXT, AT(pid_file), "FILE",
     "keep the process id in this file"},
    {"--outputConfig", NULL, FLAG_SWITCH, AT(output_config), "", "check the settings, and print them as YAML"},
    {"--capabilities", NULL, FLAG_SWITCH, AT(capabilities), "", "print the supported commands and operators as JSON"},
    {"--version", NULL, FLAG_SWITCH, AT(version), "", "print the version"},
    {"--help", NULL, FLAG_SWITCH, AT(help), "", "print this text", .alias = "-h"},
    {0},
};
#undef AT

static bool store_number(const struct flag *flag, const char *label, const char *text, void *slot, struct error *err) {
    bool is_whole = flag->type == FLAG_INTEGER;
    char *end = NULL;
    double number = is_whole ? (double)strtoll(text, &end, 10) : strtod(text, &end);
    if (end == text || *end != '\0' || !(number >= flag->min && number <= flag->max)) {
        return error_set(err, ERROR_BAD_VALUE, "%s must be a %snumber from %.15g to %.15g, not \"%s\"", label,
                         is_whole ? "whole " : "", flag->min, flag->max, text);
    }
    if (is_whole) {
        *(int64_t *)slot = (int64_t)number;
    } else {
        *(double *)slot = number;
    }
    return true;
}

static bool store_parameter(const char *assignment, struct flags *out, struct error *err) {
    if (!parameters_assign(&out->parameters, assignment, err)) {
        return false;
    }
    size_t name_size = strcspn(assignment, "=");
    out->assignments =
        document_with(&out->arena, out->assignments, arena_copy_text(&out->arena, slice_of(assignment, name_size)),
                      value_text(assignment + name_size + 1));
    return true;
}

bool flag_store(const struct flag *flag, const char *label, const char *text, struct flags *out, struct error *err) {
    switch (flag->type) {
    case FLAG_INTEGER:
    case FLAG_REAL:
        return store_number(flag, label, text, flag_slot(flag, out), err);
    case FLAG_PARAMETER:
        return store_parameter(text, out, err);
    default:
        *(const char **)flag_slot(flag, out) = text;
        return true;
    }
}
