/* doc/expr/shortest.h: a double in the fewest digits that read back as it. Only the C++ library has that. */
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { SHORTEST_TEXT_SIZE = 32 };

/* Writes the text and a NUL. Without an exponent, the number must be small enough to fit. */
void shortest_text(double number, bool with_exponent, char text[SHORTEST_TEXT_SIZE]);

#ifdef __cplusplus
}
#endif
