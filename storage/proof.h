/* Whether a file's stamp proves that its bytes are those that were read under the same stamp. */
#pragma once

#include "storage/object.h"

/*
 * Ask before reading. True if the object is as listed, and any later write will change its stamp. That is not
 * so while its times are still those of the present second, or while a process may write through a mapping.
 */
bool fl_object_is_proven(const fl_object *object, fl_environment *environment);

/* For an object with many rows: the first answer is kept in `verdict`, which starts as 0. */
bool fl_object_is_proven_once(const fl_object *object, fl_environment *environment, atomic_int *verdict);

/* Whether it lies in tmpfs, where a page that was first read through a mapping is then written unseen. */
bool fl_object_is_in_memory(const fl_object *object);
