/* Files of lines as containers: plain, GZIP or Zstandard, in UTF-8, with LF or CRLF. */
#pragma once

#include "readers/records/source.h"

/* A line that is left out belongs to the record of the next one. */
extern const fl_container fl_container_json_lines; /* Without those that have only white space. */
extern const fl_container fl_container_text_lines; /* Without the empty ones. */
extern const fl_container fl_container_all_lines;

/* As fl_record_source_open(), with messages that name the line. */
FL_NODISCARD fl_status fl_line_source_open(fl_record_source *self, const fl_container *container,
                                           fl_texts patterns, bool mixes_splits, fl_record_filler fill,
                                           fl_environment *environment, fl_error *err);

/* Of a file that starts with these bytes. */
fl_compression fl_lines_compression(const uint8_t *start, size_t size);
