/* store/framing.h: reads the framing that RocksDB gives its write-ahead logs and its MANIFEST, which every version
 * keeps: blocks of 32 KiB that hold checksummed fragments of records. */
#pragma once

#include "base/error.h"

enum { FRAMING_START_SIZE = 256 };

enum framing_end {
    FRAMING_WHOLE,
    FRAMING_TORN, /* The file ends, or has only zeros, from within a record on: as a write that was cut short leaves it.
                   */
    FRAMING_BAD,
};

struct framing_result {
    enum framing_end end;
    int64_t sound_bytes; /* Up to the end of the last record that was accepted. */
};

/* Is given the first FRAMING_START_SIZE bytes of each record. False declares that record bad. */
typedef bool (*framing_visit)(void *context, struct slice start);

/* Reads to the end or the first fault. It fails only if the file cannot be read. */
MUST_USE bool framing_read(const char *path, framing_visit visit, void *context, struct framing_result *out,
                           struct error *err);
