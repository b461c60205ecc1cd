/* The arrayFilters of an update: one filter for each `id` in a `$[id]`. */
#include <ctype.h>
#include <stdlib.h>

#include "base/sort.h"
#include "doc/match/parser.h"
#include "doc/update/edit.h"

/* Finds the name that all the filter's paths start with. */
static bool find_name(const struct match *node, struct slice *name, struct error *err) {
    if (node->path.count == 0) {
        for (size_t i = 0; i < node->child_count; i++) {
            if (!find_name(&node->children[i], name, err)) {
                return false;
            }
        }
        return true;
    }
    struct slice first = node->path.parts[0].name;
    if (name->data != NULL && !slice_equal(*name, first)) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "one array filter cannot speak of both \"%.*s\" and \"%.*s\"",
                         SLICE_ARGS(*name), SLICE_ARGS(first));
    }
    *name = first;
    return true;
}

static bool check_name(struct slice name, struct error *err) {
    if (name.data == NULL) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "an array filter needs a condition on its identifier");
    }
    bool ok = name.size > 0 && islower(name.data[0]);
    for (size_t i = 0; i < name.size; i++) {
        ok = ok && isalnum(name.data[i]);
    }
    return ok || error_set(err, ERROR_BAD_VALUE,
                           "the array filter's identifier \"%.*s\" must be letters and digits, and start in lower case",
                           SLICE_ARGS(name));
}

static int compare_filters(const void *a, const void *b) {
    return slice_compare(((const struct array_filter *)a)->name, ((const struct array_filter *)b)->name);
}

bool array_filters_parse(const struct update_parser *parser, struct slice array, struct array_filters *out) {
    *out = (struct array_filters){0};
    if (document_is_empty(array)) {
        return true;
    }
    struct match_parser matcher = match_parser_start(parser->env, parser->err);
    matcher.fields_only = true;
    matcher.verbatim = true; /* Simplifying could drop the only path, and with it the name. */
    out->items = ARENA_ARRAY(parser->env->arena, struct array_filter, document_count(array));
    FOR_EACH_FIELD (element, array) {
        struct array_filter *filter = &out->items[out->count++];
        ASSERT(element.value.type == BSON_TYPE_DOCUMENT);
        if (!match_parse_filter(&matcher, element.value.bytes, &filter->match) ||
            !find_name(&filter->match, &filter->name, parser->err) || !check_name(filter->name, parser->err)) {
            return false;
        }
    }
    sort_by_key(out->items, out->count, sizeof *out->items);
    for (size_t i = 1; i < out->count; i++) {
        if (slice_equal(out->items[i - 1].name, out->items[i].name)) {
            return error_set(parser->err, ERROR_FAILED_TO_PARSE, "two array filters have the identifier \"%.*s\"",
                             SLICE_ARGS(out->items[i].name));
        }
    }
    return true;
}

struct array_filter *array_filters_find(struct array_filters filters, struct slice step) {
    struct array_filter wanted = {.name = slice_of(step.data + strlen("$["), step.size - strlen("$[]"))};
    return filters.count == 0 ? NULL : bsearch(&wanted, filters.items, filters.count, sizeof wanted, compare_filters);
}
