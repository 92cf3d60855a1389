#include "pipeline/registry.h"

#define ENTRY(symbol) extern const fl_def symbol;
#include "pipeline/registry.def"
#undef ENTRY

const fl_def *const fl_registry[] = {
#define ENTRY(symbol) &(symbol),
#include "pipeline/registry.def"
    NULL
};
