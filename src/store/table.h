/* store/table.h: how the store's keys are grouped, and the kinds of write. */
#pragma once

#include "base/slice.h"

/* Each space has its own files, so that tables written in key order stay in order on disk. The values are stored:
 * they are RocksDB's ids of the column families, which it gives in the order of their creation. */
enum store_space { STORE_META, STORE_DOCUMENTS, STORE_ENTRIES, STORE_HISTORY, STORE_SPACE_COUNT };

/* A table needs no creating: it is the keys of a space that start with its id. */
struct store_table {
    enum store_space space;
    uint32_t id;
};

/* Keys from `lower` up to but not including `upper`. An empty bound is that end of the table. */
struct store_range {
    struct store_table table;
    struct slice lower;
    struct slice upper;
};

enum store_change_kind { STORE_PUT, STORE_DELETE, STORE_DELETE_RANGE, STORE_ADD, STORE_PATCH };
