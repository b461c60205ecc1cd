/* doc/expr/tzfile.h: one file of the tz database, read by cctz. Any thread may use it, and it is never freed. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NULL if the file is no zone. cctz remembers each path that it is given, also those that fail. */
const struct tzfile *tzfile_load(const char *absolute_path);
int32_t tzfile_offset_s(const struct tzfile *file, int64_t utc_s);

#ifdef __cplusplus
}
#endif
