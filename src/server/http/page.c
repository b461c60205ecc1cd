#include "server/http/page.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

__asm__(".pushsection .rodata\n"
        "page_markup:\n"
        ".incbin \"server/http/page/index.html\"\n"
        ".byte 0\n"
        "page_style:\n"
        ".incbin \"server/http/page/style.css\"\n"
        ".byte 0\n"
        "page_script:\n"
        ".incbin \"server/http/page/figures.js\"\n"
        ".incbin \"server/http/page/plots.js\"\n"
        ".incbin \"server/http/page/indexes.js\"\n"
        ".incbin \"server/http/page/main.js\"\n"
        ".byte 0\n"
        ".popsection\n");
__attribute__((visibility("hidden"))) extern const char page_markup[], page_style[], page_script[];

/* Copies the markup up to `end_tag`, and then the contents. Returns the markup from that tag on. */
static const char *fill(struct page *page, const char *markup, const char *end_tag, const char *directive,
                        const char *contents) {
    const char *rest = strstr(markup, end_tag);
    ASSERT(rest != NULL);
    buffer_format(&page->html, "%.*s%s", (int)(rest - markup), markup, contents);

    uint8_t digest[SHA256_DIGEST_LENGTH];
    uint8_t base64[2 * SHA256_DIGEST_LENGTH];
    EVP_EncodeBlock(base64, SHA256((const uint8_t *)contents, strlen(contents), digest), sizeof digest);
    buffer_format(&page->policy, "; %s 'sha256-%s'", directive, (const char *)base64);
    return rest;
}

struct page page_assemble(void) {
    struct page page = {0};
    buffer_format(&page.policy, "default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; "
                                "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'");
    const char *rest = fill(&page, page_markup, "</style>", "style-src", page_style);
    rest = fill(&page, rest, "</script>", "script-src", page_script);
    buffer_add(&page.html, slice_from_text(rest));
    buffer_add_byte(&page.policy, '\0');
    return page;
}

void page_free(struct page *page) {
    buffer_free(&page->html);
    buffer_free(&page->policy);
}
