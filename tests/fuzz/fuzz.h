/* tests/fuzz/fuzz.h: what libFuzzer calls. Each *_fuzz.c is one target; ./dev fuzz builds and runs them.
 * A finding is a crash, a sanitizer's report or a failed ASSERT. */
#pragma once

#include "base/slice.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
