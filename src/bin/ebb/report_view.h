/* bin/ebb/report_view.h: the replies of expiryReport, for people. */
#pragma once

#include "bin/ebb/sheet.h"

/* A table of the indexes, and a histogram for each. step_s is that of the forecast, or 0 if there is none. */
void report_draw(struct slice reply, const char *address, int64_t step_s, struct sheet *sheet);
/* What a dry run found, and its advice. */
void report_draw_trial(struct slice reply, const char *rule, struct sheet *sheet);
