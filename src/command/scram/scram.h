/* command/scram/scram.h: the four messages of a SCRAM login, for both sides. It does no I/O and knows no users.
 *
 *     client: greet           prove            confirm
 *     server:       challenge       verify
 *
 * Everything lives in the exchange's arena. Every failure is AuthenticationFailed, with a message for the log. */
#pragma once

#include "command/scram/credential.h"

enum { SCRAM_MESSAGE_MAX = 2 * KIB };

/* Set the arena and zero the rest. */
struct scram {
    struct arena *arena;
    const char *user;
    const char *nonce;   /* The client's, and then both sides'. */
    const char *header;  /* The part of the greeting that the proof repeats. */
    const char *history; /* What has been said, which both sides sign. */
    struct credential credential;
};

/* Random printable text. */
const char *scram_new_nonce(struct arena *arena);

/* The server reads the greeting, which gives scram->user, and then challenges with that user's credential. */
MUST_USE bool scram_read_greeting(struct scram *scram, struct slice greeting, struct error *err);
const char *scram_challenge(struct scram *scram, const struct credential *credential, const char *nonce);
MUST_USE bool scram_verify(struct scram *scram, struct slice proof, const char **signature, struct error *err);

/* The user's name must hold neither a comma nor an equals sign. */
const char *scram_greet(struct scram *scram, enum mechanism mechanism, const char *user, const char *nonce);
MUST_USE bool scram_prove(struct scram *scram, const char *prepared, struct slice challenge, const char **proof,
                          struct error *err);
/* Fails unless the server knew the credential. */
MUST_USE bool scram_confirm(const struct scram *scram, struct slice signature, struct error *err);
