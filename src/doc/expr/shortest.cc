#include "doc/expr/shortest.h"

#include <charconv>

void shortest_text(double number, bool with_exponent, char text[SHORTEST_TEXT_SIZE]) {
    const auto format = with_exponent ? std::chars_format::scientific : std::chars_format::fixed;
    *std::to_chars(text, text + SHORTEST_TEXT_SIZE - 1, number, format).ptr = '\0';
}
