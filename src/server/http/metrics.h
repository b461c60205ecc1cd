/* server/http/metrics.h: an overview in Prometheus's text format. */
#pragma once

#include "base/buffer.h"

void metrics_write(struct slice overview, struct buffer *out);
