#include "cache_admin/json.h"

#include "cache_admin/command_line.h"
#include "cache_admin/tables.h"

static void add_cache(fl_arena *arena, fl_value *caches, const fl_cache_report *line)
{
    fl_value *object = fl_value_add(arena, caches, NULL, FL_VALUE_MAP);
    fl_value_add_int(arena, object, "id", line->id);
    fl_value_add_int(arena, object, "rows", (int64_t)line->rows);
    fl_value_add_int(arena, object, "memory_rows", (int64_t)line->memory_rows);
    fl_value_add_int(arena, object, "disk_rows", (int64_t)line->disk_rows);
    fl_value_add_int(arena, object, "memory_bytes", (int64_t)line->memory_bytes);
    fl_value_add_int(arena, object, "disk_bytes", (int64_t)line->disk_bytes);
    fl_value_add_int(arena, object, "clients", (int64_t)line->clients);
    fl_value_add_int(arena, object, "hits", (int64_t)line->hits);
    fl_value_add_int(arena, object, "misses", (int64_t)line->misses);
    fl_value_add_text(arena, object, "source", line->label);
    fl_value_add_text(arena, object, "steps", line->steps);
    fl_value_add_int(arena, object, "age_seconds", (int64_t)line->age);
    fl_value_add_bool(arena, object, "outdated", line->is_outdated);
}

void add_sessions(fl_arena *arena, fl_value *object, const fl_report *report)
{
    fl_value *sessions = fl_value_add(arena, object, "sessions", FL_VALUE_LIST), *caches = NULL;
    for (uint64_t i = 0; i < report->count; i++) {
        if (starts_session(report, i)) {
            fl_value *session = fl_value_add(arena, sessions, NULL, FL_VALUE_MAP);
            fl_value_add_int(arena, session, "id", report->caches[i].session);
            caches = fl_value_add(arena, session, "caches", FL_VALUE_LIST);
        }
        if (report->caches[i].id)
            add_cache(arena, caches, &report->caches[i]);
    }
}

void add_streams(fl_arena *arena, fl_value *object, const fl_report *report)
{
    fl_value *streams = fl_value_add(arena, object, "streams", FL_VALUE_LIST);
    for (const fl_stream_report *line = report->streams; line < report->streams + report->stream_count;
         line++) {
        fl_value *stream = fl_value_add(arena, streams, NULL, FL_VALUE_MAP);
        fl_value_add_text(arena, stream, "name", line->name);
        fl_value_add_text(arena, stream, "state", stream_state(line));
        fl_value_add_int(arena, stream, "pid", (int64_t)line->pid);
        fl_value_add_int(arena, stream, "consumers", (int64_t)line->consumers);
        fl_value_add_int(arena, stream, "attached", (int64_t)line->attached);
        fl_value_add_int(arena, stream, "epochs", (int64_t)line->epochs);
        fl_value_add_int(arena, stream, "batches", (int64_t)line->batches);
        fl_value_add_int(arena, stream, "memory_bytes", (int64_t)line->memory_bytes);
    }
}

void add_server_info(fl_arena *arena, fl_value *object, const fl_report *report)
{
    fl_value_add_int(arena, object, "pid", (int64_t)report->pid);
    fl_value_add_text(arena, object, "hostname", FL_CACHE_HOST);
    fl_value_add_int(arena, object, "port", (int64_t)report->port);
    fl_value_add_int(arena, object, "workers", (int64_t)report->workers);
    fl_value_add_int(arena, object, "log_level", (int64_t)report->log_level);
    fl_value_add_text(arena, object, "spill_dir",
                      report->spill_directory[0] ? report->spill_directory : NULL);
    fl_value_add_bool(arena, object, "persist", report->persistent);
    fl_value_add_int(arena, object, "memory_used", (int64_t)report->memory_used);
    fl_value_add_int(arena, object, "memory_reserved", (int64_t)report->memory_reserved);
    fl_value_add_int(arena, object, "memory_peak", (int64_t)report->memory_peak);
    fl_value_add_int(arena, object, "memory_allowed", (int64_t)report->memory_allowed);
    fl_value_add_int(arena, object, "disk_used", (int64_t)report->disk_used);
    if (report->disk_allowed)
        fl_value_add_int(arena, object, "disk_allowed", (int64_t)report->disk_allowed);
    else
        fl_value_add(arena, object, "disk_allowed", FL_VALUE_NULL);
    fl_value *sessions = fl_value_add(arena, object, "sessions", FL_VALUE_LIST);
    for (uint64_t i = 0; i < report->count; i++)
        if (starts_session(report, i))
            fl_value_add_int(arena, sessions, NULL, report->caches[i].session);
    add_streams(arena, object, report);
}
