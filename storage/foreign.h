/* A program's own file system, as a store; see fl_set_file_system(). */
#pragma once

#include "storage/store.h"

/* NULL if there is none. */
const fl_store *fl_foreign_store(void);
