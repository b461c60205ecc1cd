/* store/patch.h: a small change to a large value, written in place of the value. Only store/ may include it.
 *
 * RocksDB keeps a patch as a merge operand: reads apply it, and so does the compaction that brings it to the value.
 * Until then the bytes that it replaces are still stored, so erasure counts it as a removal. The layout is part of the
 * data format; numbers have 4 bytes, little-endian:
 *
 *     for each splice: its offset, how many bytes go, how many come, and those bytes
 *
 * Each offset is one in the value as the splices before it have left it. */
#pragma once

#include "base/buffer.h"

/* Adds to `out`, which is empty. False if the new value had better be written whole. */
bool patch_make(struct slice before, struct slice after, struct buffer *out);
/* The value has *size bytes, and room for as many more as the patch has. False if the patch is damaged. */
MUST_USE bool patch_apply(uint8_t *value, size_t *size, struct slice patch);
