/* query/row_identity.h: find's options returnKey and showRecordId. The input's rows must carry that metadata. */
#pragma once

#include "query/source.h"

/* Each row becomes its key in the index that found it, or an empty document if no index did. */
struct source *source_of_keys(struct arena *arena, struct source *input);
struct source *source_with_record_ids(struct arena *arena, struct source *input);
