/* server/http/site.h: what each path answers. Any thread may ask. */
#pragma once

#include "command/core/service.h"

struct site;

struct site_answer {
    unsigned status;
    const char *type;
    struct buffer body; /* On the heap; the caller frees it. */
};

/* Borrows the service. The caller releases the result with site_free(). */
struct site *site_new(struct service *service);
void site_free(struct site *site);

/* The parameters in the address; NULL for one that is absent. */
struct site_query {
    const char *span, *past;
};

struct site_answer site_get(struct site *site, const char *path, struct site_query query);
/* A line of plain text. */
struct site_answer site_say(unsigned status, const char *text);
/* The Content-Security-Policy for every answer. */
const char *site_policy(const struct site *site);
