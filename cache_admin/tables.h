/* A server's report as text. Scripts parse the session and server tables, which are MindSpore's. */
#pragma once

#include "cache/protocol.h"

void print_session_table(const fl_report *report);
void print_stream_table(const fl_report *report);
void print_server_table(const fl_report *report);

/* One frame of --top. With the report from `seconds` earlier, rates are of that interval. */
void print_top_table(const fl_report *report, const fl_report *earlier, double seconds);

/* Whether line `i` is the first of its session. */
static inline bool starts_session(const fl_report *report, uint64_t i)
{
    return i == 0 || report->caches[i].session != report->caches[i - 1].session;
}

const char *stream_state(const fl_stream_report *line);
