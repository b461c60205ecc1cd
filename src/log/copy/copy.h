/* log/copy/copy.h: copying a store, file by file, to a member that the log cannot bring up to date. */
#pragma once

#include "log/member/state.h"

/* checkpoint.c: the giving end of a copy. */
struct checkpoint *checkpoint_new(struct replica *replica);
void checkpoint_free(struct checkpoint *checkpoint); /* Accepts NULL. */
MUST_USE bool checkpoint_list(struct checkpoint *checkpoint, struct builder *reply, struct error *err);
MUST_USE bool checkpoint_read(struct checkpoint *checkpoint, struct slice request, struct builder *reply,
                              struct error *err);
bool checkpoint_is_in_use(const struct checkpoint *checkpoint);
void checkpoint_drop_if_unused(struct checkpoint *checkpoint);

/* copy.c: the receiving end. On success the copy is in ready/. */
MUST_USE bool copy_fetch(struct replica *replica, const char *source, struct error *err);

/* Removes the part of a copy that was fetched, if the member has caught up without it. */
void copy_drop_if_unwanted(struct replica *replica);
