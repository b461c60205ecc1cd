#include "data/schema/unchanged.h"

#include "data/schema/kind.h"

/* The depth of a stored document bounds the recursion. */
static bool holds_date(struct value value) {
    if (value_is_container(value)) {
        FOR_EACH_FIELD (field, value.bytes) {
            if (holds_date(field.value)) {
                return true;
            }
        }
    }
    return value.type == BSON_TYPE_DATE_TIME;
}

bool entries_are_unchanged(const struct index *index, struct slice before, struct slice after) {
    if (!index_is_ordinary(index) || index->filter != NULL || index->field_count != 1) {
        return false;
    }
    struct slice name = index->fields[0].path.parts[0].name;
    struct value field = document_find(before, name);
    /* The entry of a date carries the document's size. */
    return value_is_container(field) && value_identical(field, document_find(after, name)) &&
           (before.size == after.size || !holds_date(field));
}
