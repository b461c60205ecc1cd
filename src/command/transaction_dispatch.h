/* command/transaction_dispatch.h: runs a handler in the transaction or the snapshot that its request asks for. */
#pragma once

#include "command/core/command.h"

MUST_USE bool transaction_dispatch(struct request *request, const void *args, struct error *err);

/* Before a retryable write: its number ends any earlier transaction of the session. */
MUST_USE bool transaction_yield_to_write(struct request *request, struct error *err);
