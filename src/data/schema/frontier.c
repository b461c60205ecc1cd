#include "data/schema/frontier.h"

#include "data/schema/runtime.h"

int64_t frontier_of_index(const struct index *index) {
    if (!index_is_swept(index)) {
        return DEADLINE_NEVER;
    }
    /* written_ms is read before resume_ms: a sweep moves a date from the first to the second, and the other order could
     * miss it. */
    const struct frontier *frontier = &index_runtime(index)->frontier;
    int64_t written_ms = frontier->written_ms;
    int64_t date_ms = min_int64(written_ms, frontier->resume_ms);
    return index_deadline_of_date(index, index->clustered ? max_int64(date_ms, 0) : date_ms);
}

int64_t frontier_of_schema(const struct schema *schema) {
    int64_t deadline_ms = DEADLINE_NEVER;
    for (size_t i = 0; i < schema->index_count; i++) {
        deadline_ms = min_int64(deadline_ms, frontier_of_index(&schema->indexes[i]));
    }
    return deadline_ms;
}
