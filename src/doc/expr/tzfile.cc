#include "doc/expr/tzfile.h"

#include <cctz/time_zone.h>

struct tzfile {
    cctz::time_zone zone;
};

const tzfile *tzfile_load(const char *absolute_path) {
    cctz::time_zone zone;
    return cctz::load_time_zone(absolute_path, &zone) ? new tzfile{zone} : nullptr;
}

int32_t tzfile_offset_s(const tzfile *file, int64_t utc_s) {
    return file->zone.lookup(cctz::time_point<cctz::seconds>(cctz::seconds(utc_s))).offset;
}
