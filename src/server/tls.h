/* server/tls.h: certificates and the rules for TLS, as mongod's flags give them. Any thread may use a struct tls. */
#pragma once

#include <openssl/types.h>

#include "base/error.h"

enum tls_mode {
    TLS_DISABLED,
    TLS_ALLOWED,   /* Clients choose. Connections to other members are plain. */
    TLS_PREFERRED, /* Clients choose. Connections to other members use TLS. */
    TLS_REQUIRED,
};

/* A string is NULL if its flag was not given. */
struct tls_options {
    const char *mode;
    const char *certificate_key_file;
    const char *password; /* Of the key. */
    const char *ca_file;  /* With it, clients must show a certificate that it vouches for. */
    const char *crl_file;
    const char *disabled_protocols;
    bool allows_no_certificate;
    bool allows_invalid_certificates;
    bool allows_invalid_hostnames;
};

struct tls;

/* Borrows the strings. *out is NULL if TLS is disabled, and on failure. Otherwise the caller releases it with
 * tls_close(). */
MUST_USE bool tls_open(const struct tls_options *options, struct tls **out, struct error *err);
/* Reads the files again, for new connections. If it fails, nothing changes. */
MUST_USE bool tls_reload(struct tls *tls, struct error *err);
void tls_close(struct tls *tls); /* Accepts NULL. */

enum tls_mode tls_mode(const struct tls *tls); /* Accepts NULL. */

/* One end of a connection, before its handshake. The caller frees it. */
SSL *tls_new_server(struct tls *tls);
SSL *tls_new_client(struct tls *tls, const char *host);

/* The subject of the peer's certificate as RFC 2253 writes it, which the caller frees. NULL if `ssl` is, or if the peer
 * has shown none that passed verification. */
char *tls_verified_subject(const SSL *ssl);

/* The oldest of this thread's OpenSSL errors. It clears them all. */
const char *tls_take_failure(void);
