/* command/core/stable_api.h: what lies outside version 1 of MongoDB's Stable API. All fail with APIStrictError. */
#pragma once

#include "command/core/command.h"

/* The command, its options, and its pipeline or new indexes if it has any. */
MUST_USE bool stable_api_check_command(const struct request *request, struct error *err);
/* A BSON array of stages, which need not have been parsed. */
MUST_USE bool stable_api_check_stages(struct slice stages, struct error *err);
MUST_USE bool stable_api_check_index(struct slice spec, struct error *err);
