/* store/meta_tables.h: every table of STORE_META, of whichever layer. The numbers are part of the data format. */
#pragma once

#include "store/store.h"

enum meta_table {
    META_CATALOG = 0,       /* Collection id: its definition. */
    META_COUNTERS = 1,      /* Collection id: its counters. */
    META_DROPPED = 2,       /* Id of a table yet to be compacted away: its space. */
    META_STATE = 3,         /* A name: a fact about this copy of the data. */
    META_REPLICA = 4,       /* A name: a fact about the replica set, such as its configuration. */
    META_RETRIES = 5,       /* Session and statement: see data/core/retry.c. */
    META_HIDDEN_UNTIL = 6,  /* Collection id: see data/ttl/held.h. */
    META_SERIAL_LIMITS = 7, /* Collection id: see data/core/serial.h. */
    META_WATCHES = 8,       /* A scope: since when it is recorded, and when it was last renewed. */
    META_HISTORY_STATE = 9, /* A name: the size of the history, or how far it has been trimmed. */
    META_MARKS = 10,        /* Collection or index id: see data/erasure/marks.h. */
    META_REDO = 11,         /* A name: see log/redo/redo.c. */
};

#define META_TABLE(id) ((struct store_table){STORE_META, id})
#define META_TABLE_BIT(id) (UINT32_C(1) << (id) % 32)
