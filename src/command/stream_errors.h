/* command/stream_errors.h: the labels by which a driver decides whether to resume a change stream that has failed. */
#pragma once

#include "command/core/command.h"

/* Adds errorLabels to a refusal, if the request reads a stream and the error has any. */
void stream_errors_label(const struct request *request, const struct error *failure, struct builder *reply);
