/* bin/ebbd/config.h: the settings under their names in mongod's configuration file.
 *
 * No setting is passed over in silence. One that Ebb lacks stops the start, since it may be a slip in the name of one
 * that guards the data, unless it is known only to tune mongod: that is named in a warning. */
#pragma once

#include "bin/ebbd/flags.h"

/* Stores the file's settings over those of *out. */
MUST_USE bool config_read(const char *path, struct flags *out, struct error *err);

/* The settings as getCmdLineOpts shows them: a nested BSON document, with no password, in the flags' arena. */
struct slice config_describe(struct flags *flags);
/* Such a document as YAML, which config_read() takes. */
void config_print(struct slice settings, FILE *to);
