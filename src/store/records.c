#include "store/records.h"

#include "store/internal.h"
#include "store/replay.h"

void store_batch_append(struct store_batch *batch, struct slice record) {
    store_batch_put(batch, STORE_RECORDS_TABLE, STORE_RECORD_KEY(0, 0), record);
}

bool store_batch_has_records(const struct store_batch *batch) {
    return batch->single_writes[STORE_HISTORY] > 0;
}

void store_stamp_packed(struct buffer *packed, uint64_t time) {
    struct store_change change;
    uint32_t number = 0;
    for (size_t offset = 0; store_next_change(buffer_slice(packed), &offset, &change);) {
        if (change.table.space == STORE_HISTORY && change.kind == STORE_PUT) {
            ASSERT(change.key.size == sizeof(struct store_record_key));
            store_record_key_set((struct store_record_key *)(packed->data + (change.key.data - packed->data)), time,
                                 number++);
        }
    }
}

/* A batch is its packed bytes, with no checksum until it is written. */
void store_batch_stamp(struct store_batch *batch, uint64_t time) {
    struct buffer writes = {0};
    writes.data = (uint8_t *)rocksdb_writebatch_data(batch->writes, &writes.size);
    store_stamp_packed(&writes, time);
}
