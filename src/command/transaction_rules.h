/* command/transaction_rules.h: what may be asked in a transaction, or of a snapshot. */
#pragma once

#include "command/core/command.h"

/* A failure of this leaves the transaction as it was. */
MUST_USE bool transaction_admit(const struct request *request, struct error *err);
/* A failure of this aborts it. */
MUST_USE bool transaction_check_statement(const struct request *request, bool is_snapshot, struct error *err);

/* For read concern "snapshot" outside a transaction. */
MUST_USE bool transaction_admit_snapshot_read(const struct request *request, struct error *err);
