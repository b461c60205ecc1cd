/* The geo operators in a filter. What they mean is in doc/geo. */
#include "doc/match/geo.h"

#include "doc/geo/near.h"
#include "doc/geo/region.h"

enum { ERROR_NEAR_NOT_ALLOWED = 5626500 };

bool match_parse_region(struct match_parser *parser, const struct match_clause *clause, struct match *out) {
    if (document_count(clause->siblings) > 1) {
        return error_set(parser->err, ERROR_BAD_VALUE, "no operator can stand beside %s; join them with $and",
                         clause->op->name);
    }
    return geo_region_parse(clause->argument, out->kind == MATCH_GEO_WITHIN, parser->env->arena, &out->region,
                            parser->err);
}

static bool refuse_near(struct error *err) {
    return error_set(err, ERROR_NEAR_NOT_ALLOWED,
                     "$geoNear, $near, and $nearSphere are not allowed in this context, since they sort; use the stage "
                     "$geoNear, or $geoWithin with $centerSphere");
}

bool match_refuse_near(const struct match *filter, struct error *err) {
    return match_find_kind(filter, MATCH_NEAR) == NULL || refuse_near(err);
}

bool match_parse_near(struct match_parser *parser, const struct match_clause *clause, struct match *out) {
    if (parser->stored || parser->fields_only || parser->in_projection) {
        return refuse_near(parser->err);
    }
    if (parser->inside_element) {
        return error_set(parser->err, ERROR_BAD_VALUE, "%s cannot be used inside $elemMatch", clause->op->name);
    }
    parser->near_count++;
    return geo_near_parse(clause->siblings, parser->env->arena, &out->near, parser->err);
}

bool match_parse_near_option(struct match_parser *parser, const struct match_clause *clause, UNUSED struct match *out) {
    return geo_is_near_operator(value_first_field(value_document(clause->siblings)).name) ||
           error_set(parser->err, ERROR_BAD_VALUE, "%s must follow $near or $nearSphere", clause->op->name);
}

const struct match *match_near(const struct match *filter) {
    struct match_list conditions = match_conditions(filter);
    for (size_t i = 0; i < conditions.count; i++) {
        if (conditions.items[i].kind == MATCH_NEAR) {
            return &conditions.items[i];
        }
    }
    return NULL;
}

bool match_check_near(const struct match_parser *parser, const struct match *root) {
    return parser->near_count == 0 ||
           (parser->near_count == 1 && (root->kind == MATCH_FALSE || match_near(root) != NULL)) ||
           error_set(parser->err, ERROR_BAD_VALUE,
                     "a filter may have only one $near or $nearSphere, and not inside $or, $nor or $not");
}

bool match_geo_passes(struct match_run *run, const struct match *node, struct value value) {
    if (node->kind == MATCH_NEAR) {
        double distance = 0;
        return geo_near_measure(node->near, value, &distance) && geo_near_reaches(node->near, distance);
    }
    bool matched = false;
    run->failed = run->failed || !geo_region_test(node->region, value, run->op, &matched, run->err);
    return matched;
}
