/* command/ddl/collection_options.h: a collection's options, between what create and collMod are given and the listed
 * form that the catalog stores. */
#pragma once

#include "command/core/command.h"

/* Each is missing unless it is set. */
struct collection_options {
    struct value capped, size, max;
    struct value validator, validation_level, validation_action;
    struct value clustered_index;
    struct value view_on, pipeline;
    struct value collation;
    struct value lifetime;
    struct value series;
    struct value change_stream_images;
    struct value rules;
};

struct collection_options collection_options_read(struct slice listed);
struct slice collection_options_write(struct arena *arena, const struct collection_options *options);

/* What create and collMod both take, for their option tables to fill. */
struct collection_settings {
    struct value size, max;
    struct slice validator;
    const char *validation_level;
    const char *validation_action;
    const char *view_on;
    struct slice pipeline;
    struct value lifetime;
    struct slice change_stream_images;
    struct slice rules;
    struct slice series_changes; /* Only collMod has these. */
};

/* The rows that both tables share, for settings that lie `at` this offset. Each has its own names for size and max. */
// clang-format off
#define COLLECTION_SETTINGS_OPTIONS(at) \
    {"validator", OPTION_DOCUMENT, (at) + offsetof(struct collection_settings, validator)}, \
    {"validationLevel", OPTION_STRING, (at) + offsetof(struct collection_settings, validation_level)}, \
    {"validationAction", OPTION_STRING, (at) + offsetof(struct collection_settings, validation_action)}, \
    {"viewOn", OPTION_STRING, (at) + offsetof(struct collection_settings, view_on)}, \
    {"pipeline", OPTION_ARRAY, (at) + offsetof(struct collection_settings, pipeline)}, \
    {"expireAfterSeconds", OPTION_VALUE, (at) + offsetof(struct collection_settings, lifetime)}, \
    {"expiryRules", OPTION_ARRAY, (at) + offsetof(struct collection_settings, rules)}, \
    {"changeStreamPreAndPostImages", OPTION_DOCUMENT, (at) + offsetof(struct collection_settings, change_stream_images)}
// clang-format on

/* Checks the settings that were given, against the kind of collection that *options describes, and puts them in.
 * If they turn pre-images on, it also has the collection's changes recorded from now. */
MUST_USE bool collection_options_apply(struct request *request, const struct collection_settings *settings,
                                       struct collection_options *options, struct error *err);

/* Seconds as collMod and clustered collections take them. A number above LIFETIME_MAX_S is the caller's to judge. */
MUST_USE bool lifetime_read(struct value given, int64_t *seconds, struct error *err);
