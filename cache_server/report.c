#include "cache_server/report.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "cache_server/caches.h"
#include "cache_server/near_miss.h"
#include "cache_server/reclaim.h"
#include "cache_server/streams.h"

static void describe(const server *self, const cache *item, fl_cache_report *line)
{
    reclaim_sweep(self, item->shelf);
    int64_t age = fl_wall_time() - item->identity.created;
    *line = (fl_cache_report){
        .session = (uint32_t)item->identity.session,
        .id = cache_id(item),
        .rows = (uint64_t)item->identity.rows,
        .memory_rows = cache_stored_rows(item, FL_TIER_MEMORY),
        .disk_rows = cache_stored_rows(item, FL_TIER_DISK),
        .memory_bytes = cache_used_bytes(item, FL_TIER_MEMORY),
        .disk_bytes = cache_used_bytes(item, FL_TIER_DISK),
        .row_bytes = cache_row_bytes(item),
        .clients = (uint64_t)item->clients,
        .hits = item->earlier_hits + (item->index ? item->index->hits : 0),
        .misses = item->earlier_misses + (item->index ? item->index->misses : 0),
        .age = (uint64_t)FL_MAX(age / FL_SECOND, 0),
        .is_outdated = cache_is_outdated(self, item),
    };
    fl_escape(line->steps, sizeof line->steps, steps_text(&item->identity.steps).text);
    fl_escape(line->label, sizeof line->label, item->identity.label);
}

static bool has_cache(const server *self, uint32_t session)
{
    for (size_t i = 0; i < self->cache_count; i++)
        if (self->caches[i]->identity.session == session)
            return true;
    return false;
}

static int compare_lines(const void *left, const void *right)
{
    const fl_cache_report *a = left, *b = right;
    uint64_t a_key = (uint64_t)a->session << 32 | a->id, b_key = (uint64_t)b->session << 32 | b->id;
    return (a_key > b_key) - (a_key < b_key);
}

fl_report *report_make(const server *self, size_t *size)
{
    const fl_command_line *options = &self->options;
    fl_report *report =
        calloc(1, sizeof *report + (self->cache_count + self->session_count) * sizeof report->caches[0]);
    if (!report)
        return NULL;
    *report = (fl_report){
        .pid = (uint64_t)getpid(),
        .port = (uint64_t)options->port,
        .workers = (uint64_t)options->workers,
        .log_level = (uint64_t)options->log_level,
        .persistent = options->persist,
        .memory_used = self->stream_bytes,
        .memory_reserved = total_reserved_bytes(self, FL_TIER_MEMORY),
        .memory_peak = self->memory_peak,
        .memory_allowed = self->memory_allowed,
        .disk_allowed = options->disk,
        .stream_count = self->stream_count,
    };
    for (size_t i = 0; i < self->stream_count; i++)
        stream_describe(self->streams[i], &report->streams[i]);
    if (options->spill_directory)
        fl_escape(report->spill_directory, sizeof report->spill_directory, options->spill_directory);
    for (size_t i = 0; i < self->cache_count; i++) {
        fl_cache_report *line = &report->caches[report->count++];
        describe(self, self->caches[i], line);
        report->memory_used += line->memory_bytes;
        report->disk_used += line->disk_bytes;
    }
    for (size_t i = 0; i < self->session_count; i++)
        if (!has_cache(self, self->sessions[i]))
            report->caches[report->count++].session = self->sessions[i];
    qsort(report->caches, report->count, sizeof report->caches[0], compare_lines);
    *size = sizeof *report + report->count * sizeof report->caches[0];
    return report;
}
