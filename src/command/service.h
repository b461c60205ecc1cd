/* command/service.h: starting and stopping a service. */
#pragma once

#include "command/core/service.h"
#include "data/open.h"

struct service_options {
    struct engine_options engine;
    struct parameters parameters;
    struct access_settings access;
    struct service_host host;
    bool holds_reaper; /* For tests: `manual` of expiry/expiry.h. */
};

/* Opens the engine and starts expiry. The caller releases *out with service_close(). On failure *out is NULL. */
MUST_USE bool service_open(const struct service_options *options, struct service **out, struct error *err);
void service_close(struct service *service); /* Accepts NULL. Every client must be closed. */
