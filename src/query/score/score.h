/* query/score/score.h: the stages that give documents a score, which {$meta: "score"} reads. */
#pragma once

#include "query/pipeline/stage.h"

stage_parse score_parse, rank_fusion_parse, score_fusion_parse;

/* Whether a BSON array of stages starts with $rankFusion or $scoreFusion, which opens its collection or view itself. */
bool stages_start_with_fusion(struct slice stages);

/* What they share */

enum normalization { NORMALIZATION_NONE, NORMALIZATION_SIGMOID, NORMALIZATION_MIN_MAX };

/* Brings raw scores to a common scale. Set `kind` and zero the rest. */
struct scale {
    enum normalization kind;
    bool has_seen;
    double least, greatest;
};

/* `name` is a string, or missing for none. */
MUST_USE bool scale_parse(struct value name, struct scale *out, struct error *err);
const char *scale_name(const struct scale *scale);
/* NORMALIZATION_MIN_MAX must see every score before it is applied to one. */
void scale_see(struct scale *scale, double score);
double scale_apply(const struct scale *scale, double score);

/* Fails unless the expression gives a number. It reads op->metadata. */
MUST_USE bool score_evaluate(const struct expr *expr, struct slice document, struct arena *arena, struct operation *op,
                             double *out, struct error *err);
