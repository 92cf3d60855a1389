/* Telling storage which bytes of a strip a coming row needs. */
#pragma once

#include "readers/parquet/strip.h"

void fl_parquet_hint(fl_parquet_reader *reader, fl_parquet_strip *strip, uint32_t row);
