/* tests/unit/support/numbers.h: the numbers that plain JSON cannot spell, as pieces of a string literal. */
#pragma once

#define LONG(digits) "{'$numberLong': '" #digits "'}"
#define DOUBLE(digits) "{'$numberDouble': '" #digits "'}"
#define DECIMAL(digits) "{'$numberDecimal': '" #digits "'}"
