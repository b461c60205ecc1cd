/* command/core/request.h: what all requests have in common. */
#pragma once

#include "command/core/command.h"

/* The fields that every command takes. */
struct common_fields {
    struct value database;
    struct slice session;
    struct value max_time_ms;
    struct value comment;
    struct slice write_concern;
    struct slice read_concern;
    struct slice read_preference;
    const char *api_version;
    struct value api_strict;
    struct value api_deprecation_errors;
    bool raw_data;
    struct value transaction_number;
    struct value autocommit;
    struct value starts_transaction;
    struct value statement_id;
};

extern const struct option_spec common_options[];

/* Checks the name, and sets request->collection and request->ns. */
MUST_USE bool request_name_collection(struct request *request, struct slice name, struct error *err);
/* For a command that names its collection elsewhere, as getMore does: the same, and shows them in currentOp. */
MUST_USE bool request_set_collection(struct request *request, struct slice name, struct error *err);

/* Has the rest of the request read the snapshot of demands.at_time. If that is 0, it is set to the present. */
MUST_USE bool request_read_snapshot(struct request *request, struct error *err);
/* Its txnNumber if it runs in a transaction, else -1. */
int64_t request_transaction_number(const struct request *request);

/* These add to the open level of a reply: code and codeName; those with errmsg and the details; errorLabels. */
void reply_add_code(struct builder *reply, int code);
void reply_add_error(struct builder *reply, const struct error *err);
void reply_add_label(struct builder *reply, const char *label);

/* Whether every command takes this field, as it does $db and lsid. */
bool request_field_is_common(struct slice name);

/* "op", as currentOp and the profiler give it. */
const char *request_kind_name(const struct request *request);
