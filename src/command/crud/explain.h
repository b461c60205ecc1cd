/* command/crud/explain.h: what the commands that read through a plan add to the reply of explain. */
#pragma once

#include "command/core/command.h"
#include "query/source.h"

/* Runs the `explain` of request->command, which is written as `command`, and adds what every such reply has. */
MUST_USE bool explain_reply(struct request *request, struct slice command, const void *args,
                            enum explain_verbosity verbosity, struct error *err);

/* Adds queryPlanner. Unless only that is asked for, reads the source to its end and adds executionStats. Closes the
 * source. */
MUST_USE bool explain_source(struct request *request, struct source *source, enum explain_verbosity verbosity,
                             struct error *err);

/* The same for a source from pipeline_open(). If stages follow its scan, the reply has `stages`. */
MUST_USE bool explain_pipeline(struct request *request, struct source *pipeline, enum explain_verbosity verbosity,
                               struct error *err);
