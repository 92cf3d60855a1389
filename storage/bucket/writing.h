/* The methods by which s3:// and gs:// hold outputs, besides a plain put. See storage/store.h. */
#pragma once

#include "storage/store.h"

fl_status fl_bucket_remove(fl_address address, fl_error *err);
fl_status fl_bucket_put_if(fl_address address, struct iovec expected, struct iovec wanted, bool *is_put,
                           fl_error *err);
fl_status fl_bucket_copy(fl_address from, const char *to, bool *is_copied, fl_error *err);

extern const fl_store_pieces fl_bucket_pieces;
