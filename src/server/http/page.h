/* server/http/page.h: the status page: the files of page/, joined into one document that asks for nothing but its
 * figures. It is the same for every server and every request. */
#pragma once

#include "base/buffer.h"

struct page {
    struct buffer html;
    struct buffer policy; /* A Content-Security-Policy that allows only this style and script. It ends in a NUL. */
};

/* The caller releases the result with page_free(). */
struct page page_assemble(void);
void page_free(struct page *page);
