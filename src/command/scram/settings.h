/* command/scram/settings.h: how one service controls access. */
#pragma once

#include <stdatomic.h>

#include "command/scram/credential.h"

enum { MEMBER_KEY_SIZE_MIN = 6, MEMBER_KEY_SIZE_MAX = PASSWORD_SIZE_MAX };

struct access_settings {
    bool is_enforced;       /* Otherwise users can log in, but every client may do everything. */
    const char *member_key; /* Borrowed; NULL if there is no key file. */
    struct credential member_credential;
    atomic_bool has_had_users; /* Since the start. It ends the localhost exception. */
};

/* Reads the secret that the members of a replica set share, into the arena, and turns access control on. */
MUST_USE bool access_read_key_file(struct access_settings *access, const char *path, struct arena *arena,
                                   struct error *err);
