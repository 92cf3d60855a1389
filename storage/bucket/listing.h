/* Listing a bucket's keys below a prefix. A long listing is cut into stretches, which are read at once. */
#pragma once

#include "storage/store.h"

/* A store's list(). The cursor is released by fl_http_object_close(). */
FL_NODISCARD fl_status fl_bucket_list(fl_address folder, fl_handle *cursor, fl_page *page, fl_error *err);

/* Whether any key starts with the address and a slash. `is_denied` tells a failure for want of the right. */
FL_NODISCARD fl_status fl_bucket_has_folder(fl_address address, bool *has_folder, bool *is_denied,
                                            fl_error *err);
