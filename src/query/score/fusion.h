/* query/score/fusion.h: a parsed $rankFusion or $scoreFusion. Either runs several pipelines on its collection, and
 * gives each document that any of them found once, by descending score. */
#pragma once

#include "query/score/score.h"

enum { FUSION_INPUTS_MAX = 1000 };

struct fusion_input {
    struct slice name;
    struct slice stages;
    double weight;
    struct source *source;
    struct sort_spec order; /* For $rankFusion: documents that tie under it share a rank. */
    struct scale scale;     /* For $scoreFusion. */
};

struct fusion {
    struct stage base;
    bool by_rank;
    bool gives_details;
    struct fusion_input *inputs; /* By name. */
    size_t input_count;
    /* NULL for the mean. It reads the inputs' scores as an array, from the metadata's score details. */
    const struct expr *combination;
    const char *shown_combination;
    struct sort_spec order; /* Of the result. */

    struct sorter *found;  /* What each input gave, by _id. */
    struct sorter *scored; /* The result. */
    bool has_run;
};

/* fusion.c */
extern const struct stage_type fusion_type;
/* Closes the inputs. It may be called twice. */
void fusion_close(void *fusion);
