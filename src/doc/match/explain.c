/* Says why a document failed its collection's validator. */
#include "doc/builder.h"
#include "doc/match/match.h"

struct slice match_validation_details(UNUSED const struct match *validator, struct slice document,
                                      struct arena *arena) {
    struct builder out = builder_document(arena);
    builder_open_document(&out, "errInfo");
    builder_add(&out, "failingDocumentId", document_get(document, "_id"));
    builder_close(&out);
    return builder_finish(&out);
}
