#include "server/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>

#include "base/memory.h"

struct tls {
    struct tls_options options;
    enum tls_mode mode;
    pthread_mutex_t mutex; /* Guards the next. Each connection holds the context that it began with. */
    SSL_CTX *context;
};

const char *tls_take_failure(void) {
    unsigned long code = ERR_get_error();
    const char *reason = ERR_SYSTEM_ERROR(code) ? strerrordesc_np(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    ERR_clear_error();
    return reason != NULL ? reason : "no reason is known";
}

static bool refuse_file(const char *flag, const char *path, struct error *err) {
    return error_set(err, ERROR_BAD_VALUE, "cannot use %s \"%s\": %s", flag, path, tls_take_failure());
}

static bool read_mode(const struct tls_options *options, enum tls_mode *out, struct error *err) {
    static const char *const names[] = {[TLS_DISABLED] = "disabled",
                                        [TLS_ALLOWED] = "allowTLS",
                                        [TLS_PREFERRED] = "preferTLS",
                                        [TLS_REQUIRED] = "requireTLS"};
    for (*out = TLS_DISABLED; options->mode != NULL && strcmp(options->mode, names[*out]) != 0; ++*out) {
        if (*out == TLS_REQUIRED) {
            return error_set(err, ERROR_BAD_VALUE, "--tlsMode must be disabled, allowTLS, preferTLS or requireTLS");
        }
    }
    if (*out != TLS_DISABLED) {
        return options->certificate_key_file != NULL ||
               error_set(err, ERROR_BAD_VALUE, "--tlsMode %s needs --tlsCertificateKeyFile", options->mode);
    }
    return (options->certificate_key_file == NULL && options->password == NULL && options->ca_file == NULL &&
            options->crl_file == NULL && options->disabled_protocols == NULL && !options->allows_no_certificate &&
            !options->allows_invalid_certificates && !options->allows_invalid_hostnames) ||
           error_set(err, ERROR_BAD_VALUE, "the other --tls flags do nothing unless --tlsMode turns TLS on");
}

/* Versions before 1.2 are off whatever the list says. */
static bool disable_protocols(SSL_CTX *context, const char *list, struct error *err) {
    while (list != NULL && *list != '\0') {
        struct slice name = slice_of(list, strcspn(list, ","));
        list += name.size + (list[name.size] == ',');
        if (slice_is(name, "TLS1_2") || slice_is(name, "TLS1_3")) {
            SSL_CTX_set_options(context, slice_is(name, "TLS1_2") ? SSL_OP_NO_TLSv1_2 : SSL_OP_NO_TLSv1_3);
        } else if (!slice_is(name, "TLS1_0") && !slice_is(name, "TLS1_1") && !slice_is(name, "none")) {
            return error_set(err, ERROR_BAD_VALUE, "--tlsDisabledProtocols takes TLS1_0 to TLS1_3, not \"%.*s\"",
                             SLICE_ARGS(name));
        }
    }
    return (~SSL_CTX_get_options(context) & (SSL_OP_NO_TLSv1_2 | SSL_OP_NO_TLSv1_3)) != 0 ||
           error_set(err, ERROR_BAD_VALUE, "--tlsDisabledProtocols must leave TLS1_2 or TLS1_3");
}

static bool load_identity(SSL_CTX *context, const struct tls_options *options, struct error *err) {
    const char *path = options->certificate_key_file;
    /* With no password at all, OpenSSL would ask the terminal for one. */
    SSL_CTX_set_default_passwd_cb_userdata(context, (void *)(options->password != NULL ? options->password : ""));
    bool ok = SSL_CTX_use_certificate_chain_file(context, path) == 1 &&
              SSL_CTX_use_PrivateKey_file(context, path, SSL_FILETYPE_PEM) == 1 &&
              SSL_CTX_check_private_key(context) == 1;
    SSL_CTX_set_default_passwd_cb_userdata(context, NULL);
    if (!ok) {
        return refuse_file("--tlsCertificateKeyFile", path, err);
    }
    const X509 *certificate = SSL_CTX_get0_certificate(context);
    return (X509_cmp_current_time(X509_get0_notBefore(certificate)) < 0 &&
            X509_cmp_current_time(X509_get0_notAfter(certificate)) > 0) ||
           error_set(err, ERROR_BAD_VALUE, "the certificate in \"%s\" has expired, or is not valid yet", path);
}

static int accept_any_certificate(UNUSED int is_valid, UNUSED X509_STORE_CTX *chain) {
    return 1;
}

static bool load_trust(SSL_CTX *context, const struct tls_options *options, struct error *err) {
    if (options->ca_file == NULL) {
        /* The system's authorities may vouch for other members. Clients are asked for no certificate. */
        SSL_CTX_set_default_verify_paths(context);
        return options->crl_file == NULL || error_set(err, ERROR_BAD_VALUE, "--tlsCRLFile needs --tlsCAFile");
    }
    if (SSL_CTX_load_verify_file(context, options->ca_file) != 1) {
        return refuse_file("--tlsCAFile", options->ca_file, err);
    }
    SSL_CTX_set_verify(context,
                       SSL_VERIFY_PEER | (options->allows_no_certificate ? 0 : SSL_VERIFY_FAIL_IF_NO_PEER_CERT),
                       options->allows_invalid_certificates ? accept_any_certificate : NULL);
    if (options->crl_file == NULL) {
        return true;
    }
    X509_STORE *store = SSL_CTX_get_cert_store(context);
    X509_STORE_set_flags(store, X509_V_FLAG_CRL_CHECK);
    return X509_load_crl_file(X509_STORE_add_lookup(store, X509_LOOKUP_file()), options->crl_file, X509_FILETYPE_PEM) >
               0 ||
           refuse_file("--tlsCRLFile", options->crl_file, err);
}

/* Drivers keep their connections and resume no sessions, so nothing is kept for that. */
static SSL_CTX *new_context(void) {
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    ASSERT(context != NULL);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, 1);
    return context;
}

/* NULL on failure. */
static SSL_CTX *load_context(const struct tls_options *options, struct error *err) {
    SSL_CTX *context = new_context();
    if (!disable_protocols(context, options->disabled_protocols, err) || !load_identity(context, options, err) ||
        !load_trust(context, options, err)) {
        SSL_CTX_free(context);
        return NULL;
    }
    return context;
}

bool tls_open(const struct tls_options *options, struct tls **out, struct error *err) {
    enum tls_mode mode = TLS_DISABLED;
    *out = NULL;
    if (!read_mode(options, &mode, err)) {
        return false;
    }
    if (mode == TLS_DISABLED) {
        return true;
    }
    SSL_CTX *context = load_context(options, err);
    if (context != NULL) {
        *out = memory_zeroed(sizeof **out);
        **out = (struct tls){*options, mode, PTHREAD_MUTEX_INITIALIZER, context};
    }
    return context != NULL;
}

bool tls_reload(struct tls *tls, struct error *err) {
    SSL_CTX *context = load_context(&tls->options, err);
    if (context != NULL) {
        pthread_mutex_lock(&tls->mutex);
        SSL_CTX_free(tls->context);
        tls->context = context;
        pthread_mutex_unlock(&tls->mutex);
    }
    return context != NULL;
}

void tls_close(struct tls *tls) {
    if (tls != NULL) {
        SSL_CTX_free(tls->context);
        free(tls);
    }
}

enum tls_mode tls_mode(const struct tls *tls) {
    return tls != NULL ? tls->mode : TLS_DISABLED;
}

static SSL *new_connection(struct tls *tls) {
    pthread_mutex_lock(&tls->mutex);
    SSL *ssl = SSL_new(tls->context);
    pthread_mutex_unlock(&tls->mutex);
    ASSERT(ssl != NULL);
    return ssl;
}

SSL *tls_new_server(struct tls *tls) {
    SSL *ssl = new_connection(tls);
    SSL_set_accept_state(ssl);
    return ssl;
}

SSL *tls_new_client(struct tls *tls, const char *host) {
    SSL *ssl = new_connection(tls);
    SSL_set_connect_state(ssl);
    SSL_set_verify(ssl, tls->options.allows_invalid_certificates ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, NULL);
    int status = tls->options.allows_invalid_hostnames ? 1 : SSL_set1_host(ssl, host);
    ASSERT(status == 1);
    return ssl;
}

char *tls_verified_subject(const SSL *ssl) {
    const X509 *certificate = ssl != NULL ? SSL_get0_peer_certificate(ssl) : NULL;
    if (certificate == NULL || SSL_get_verify_result(ssl) != X509_V_OK) {
        return NULL;
    }
    BIO *text = BIO_new(BIO_s_mem());
    char *subject = NULL;
    /* Control characters are escaped, so the text holds no NUL but the one added here. */
    if (text != NULL &&
        X509_NAME_print_ex(text, X509_get_subject_name(certificate), 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB) > 0 &&
        BIO_write(text, "", 1) == 1) {
        BIO_get_mem_data(text, &subject);
        subject = memory_copy_text(subject);
    }
    BIO_free(text);
    return subject;
}
