/* Saying what a cache's steps are, and why a job does not get one that is nearly its own. */
#pragma once

#include "cache_server/server.h"

/* "image_folder, decode, resize(size=256)" */
fl_phrase steps_text(const fl_steps *steps);

/* For a job that gets a new, empty cache. `text` is left as it is if no other cache is near. */
void explain_near_miss(const server *self, const cache *item, char *text, size_t capacity);
