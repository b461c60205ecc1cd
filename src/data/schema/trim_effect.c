#include "data/schema/trim_effect.h"

#include "data/schema/kind.h"
#include "doc/match/removal.h"

static struct removal_site site_of(const struct expiry_rule *rule, size_t path) {
    return (struct removal_site){&rule->paths[path], rule->kind == RULE_PULL};
}

/* `filter` may be NULL. */
static unsigned verdict_of(const struct expiry_rule *rule, const struct match *filter) {
    unsigned verdict = 0;
    for (size_t i = 0; filter != NULL && i < rule->path_count; i++) {
        verdict |= removal_verdict(site_of(rule, i), filter);
    }
    return verdict;
}

/* How an index's fields lie to a rule's paths. Each has a bit for each field. */
struct overlap {
    uint32_t touched;
    uint32_t changed; /* These can get any new value. The others that are touched can only become null or undefined, */
    uint32_t vanishing; /* and these only by going missing. */
};

static struct overlap overlap_of(const struct expiry_rule *rule, const struct index *index) {
    struct overlap overlap = {0};
    for (size_t field = 0; field < index->field_count; field++) {
        for (size_t i = 0; i < rule->path_count; i++) {
            enum removal_reach reach = removal_reach(site_of(rule, i), &index->fields[field].path);
            bool vanishes = reach == REACH_INSIDE || (reach == REACH_AT && rule->kind == RULE_UNSET);
            overlap.touched |= (uint32_t)(reach != REACH_APART) << field;
            overlap.changed |= (uint32_t)(reach == REACH_AROUND || reach == REACH_BY_POSITION) << field;
            overlap.vanishing |= (uint32_t)vanishes << field;
        }
    }
    return overlap;
}

static struct trim_effect effect_of(const struct expiry_rule *rule, const struct index *index) {
    struct overlap overlap = overlap_of(rule, index);
    unsigned verdict = verdict_of(rule, index->filter);
    if (!index_is_ordinary(index) && (overlap.touched != 0 || !index->kind->keeps_to_fields)) {
        return (struct trim_effect){TRIM_GAINS_ANY, UINT32_MAX}; /* Nothing is known of how it makes its keys. */
    }
    if (overlap.touched == 0) {
        return (struct trim_effect){verdict != 0 ? TRIM_LOSES : TRIM_SPARES};
    }
    /* A dotted path may lead to several arrays, and one that is empty beside another still passes the filter. */
    bool leaves_filter = (verdict & VERDICT_THEN_FAILS) != 0 &&
                         (rule->kind == RULE_UNSET || (rule->paths->count == 1 && overlap.changed == 0));
    if (leaves_filter || (index->sparse && (size_t)__builtin_popcount(overlap.vanishing) == index->field_count)) {
        return (struct trim_effect){TRIM_LOSES};
    }
    return (struct trim_effect){overlap.changed != 0 ? TRIM_GAINS_ANY : TRIM_GAINS_NULLS, overlap.touched,
                                .empties_first = (overlap.touched & ~overlap.vanishing & 1) != 0};
}

struct trim_effect trim_effect_on(const struct schema *schema, const struct index *index) {
    _Static_assert(INDEXES_MAX <= 64, "each index has a bit");
    struct trim_effect sum = {0};
    for (size_t i = 0; index->rule == NULL && i < schema->index_count; i++) {
        const struct index *by = &schema->indexes[i];
        if (by->trims && by->state == INDEX_READY) {
            struct trim_effect effect = effect_of(by->rule, index);
            sum.kind = effect.kind > sum.kind ? effect.kind : sum.kind;
            sum.fields |= effect.fields;
            sum.empties_first |= effect.empties_first;
            sum.through |= (uint64_t)(effect.kind != TRIM_SPARES) << i;
        }
    }
    return sum;
}

/* Such as the coordinates of a location, without which the index would refuse the document. */
static bool takes_part_of_derived_field(const struct expiry_rule *rule, const struct index *index) {
    uint32_t changed = !index_is_ordinary(index) && index->kind->keeps_to_fields ? overlap_of(rule, index).changed : 0;
    for (size_t i = 0; i < index->field_count; i++) {
        if (index->fields[i].derived && (changed >> i & 1) != 0) {
            return true;
        }
    }
    return false;
}

static bool check_index(const struct expiry_rule *rule, const struct index *index, struct error *err) {
    if (takes_part_of_derived_field(rule, index)) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "expiry rule \"%s\" removes part of a value that the %s index \"%s\" needs whole", rule->name,
                         index->kind->name, index->name);
    }
    enum trim_effect_kind kind = effect_of(rule, index).kind;
    if (index->lifetime_s >= 0 && kind != TRIM_SPARES) {
        return error_set(err, ERROR_INVALID_OPTIONS, "expiry rule \"%s\" removes what the TTL index \"%s\" needs",
                         rule->name, index->name);
    }
    if ((verdict_of(rule, index->filter) & VERDICT_MAY_PASS) != 0) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "expiry rule \"%s\" could bring a document into the partial index \"%s\"; the filter may only "
                         "ask for values that are present",
                         rule->name, index->name);
    }
    return !index->unique || kind <= TRIM_LOSES ||
           error_set(
               err, ERROR_INVALID_OPTIONS,
               "expiry rule \"%s\" could leave two documents with the same key, such as null, in the unique index "
               "\"%s\"; give the index a partialFilterExpression that asks for the $type of what expires",
               rule->name, index->name);
}

bool trim_check(const struct schema *schema, const struct expiry_rule *rule, struct error *err) {
    for (size_t i = 0; i < schema->index_count; i++) {
        if (schema->indexes[i].rule == NULL && !check_index(rule, &schema->indexes[i], err)) {
            return false;
        }
    }
    return schema->validation_warns || (verdict_of(rule, schema->validator) & VERDICT_MAY_FAIL) == 0 ||
           error_set(err, ERROR_INVALID_OPTIONS,
                     "expiry rule \"%s\" could leave a document that fails the validator, which must allow %s",
                     rule->name, rule->kind == RULE_PULL ? "any element to go" : "the fields to be absent");
}

bool slide_check(const struct schema *schema, const struct expiry_rule *rule, struct error *err) {
    const struct index *named = schema_index_named(schema, slice_from_text(rule->index_name)); /* Ready or not. */
    if (named == NULL) {
        return true;
    }
    struct removal_site date = {&named->fields[0].path};
    if (rule->not_after.count > 0 && removal_reach(date, &rule->not_after) != REACH_APART) {
        return error_set(err, ERROR_INVALID_OPTIONS, "expiry rule \"%s\" would move its own notAfter", rule->name);
    }
    if (schema->validator != NULL && !schema->validation_warns && removal_weighs_date(date, schema->validator)) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "expiry rule \"%s\" moves \"%s\", so the validator may ask for its type but not its value",
                         rule->name, date.path->text.data);
    }
    for (const struct index *index = schema->indexes; index < schema->indexes + schema->index_count; index++) {
        bool reads_date = index->filter != NULL && removal_verdict(date, index->filter) != 0;
        for (size_t i = 0; i < index->field_count; i++) {
            reads_date |= removal_reach(date, &index->fields[i].path) != REACH_APART;
        }
        if ((index->unique || index->prepares_unique) && reads_date) {
            return error_set(err, ERROR_INVALID_OPTIONS,
                             "expiry rule \"%s\" moves \"%s\", which could make duplicates in the unique index \"%s\"",
                             rule->name, date.path->text.data, index->name);
        }
    }
    return true;
}
