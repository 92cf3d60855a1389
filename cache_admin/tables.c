#include "cache_admin/tables.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "cache_admin/command_line.h"

#define RULE "----------------------------------------------------------------------"

static void print_cell(int width, uint64_t number)
{
    if (number == 0)
        printf("%*s", width, "n/a");
    else
        printf("%*" PRIu64, width, number);
}

void print_session_table(const fl_report *report)
{
    printf("Listing sessions for server on port %" PRIu64 "\n\n", report->port);
    if (report->count == 0) {
        puts("No active sessions.");
        return;
    }
    /* The kernel places the pages, so only with a single node is it known that they are local. */
    bool has_one_node = access("/sys/devices/system/node/node1", F_OK) != 0;
    printf("%12s%12s%12s%12s%16s%10s\n", "Session", "Cache Id", "Mem cached", "Disk cached", "Avg cache size",
           "Numa hit");
    for (const fl_cache_report *line = report->caches; line < report->caches + report->count; line++) {
        printf("%12" PRIu32, line->session);
        print_cell(12, line->id);
        print_cell(12, line->memory_rows);
        print_cell(12, line->disk_rows);
        print_cell(16, line->row_bytes);
        print_cell(10, has_one_node ? line->memory_rows : 0);
        putchar('\n');
    }
}

const char *stream_state(const fl_stream_report *line)
{
    return line->phase == FL_STREAM_RUNNING  ? "running"
           : line->phase == FL_STREAM_CLOSED ? "ended"
                                             : "waiting";
}

static void print_streams(const fl_report *report)
{
    printf("%10s %8s %9s %8s %7s %10s %10s  %s\n", "Producer", "State", "Consumers", "Attached", "Epochs",
           "Batches", "Memory", "Stream");
    for (const fl_stream_report *line = report->streams; line < report->streams + report->stream_count;
         line++)
        printf("%10" PRIu64 " %8s %9" PRIu64 " %8" PRIu64 " %7" PRIu64 " %10" PRIu64 " %10s  %s\n", line->pid,
               stream_state(line), line->consumers, line->attached, line->epochs, line->batches,
               fl_size_text(line->memory_bytes).text, line->name);
}

void print_stream_table(const fl_report *report)
{
    printf("Listing streams for server on port %" PRIu64 "\n\n", report->port);
    if (report->stream_count == 0)
        puts("No active streams.");
    else
        print_streams(report);
}

void print_server_table(const fl_report *report)
{
    printf("Cache Server Configuration: \n" RULE "\n%-20s%-50s\n" RULE "\n", "config name", "value");
    printf("%-20s%-50s\n", "hostname", FL_CACHE_HOST);
    printf("%-20s%-50" PRIu64 "\n", "port", report->port);
    printf("%-20s%-50" PRIu64 "\n", "number of workers", report->workers);
    printf("%-20s%-50" PRIu64 "\n", "log level", report->log_level);
    printf("%-20s%-50s\n", "spill dir", report->spill_directory[0] ? report->spill_directory : "None");
    puts(RULE "\nActive sessions: ");
    for (uint64_t i = 0; i < report->count; i++)
        if (starts_session(report, i))
            printf("%" PRIu32 "  ", report->caches[i].session);
    puts(report->count ? "\n(Use --list_sessions for the details of each session.)" : "No active sessions.");
}

static fl_phrase share_text(uint64_t part, uint64_t whole)
{
    /* Rounded down, so that 100% means all. */
    return whole ? fl_phrase_of("%d%%", (int)(100.0 * (double)part / (double)whole)) : (fl_phrase){ "-" };
}

static const fl_cache_report *same_cache(const fl_report *report, const fl_cache_report *line)
{
    for (uint64_t i = 0; report && i < report->count; i++) {
        const fl_cache_report *other = &report->caches[i];
        if (other->session == line->session && other->id == line->id && other->hits <= line->hits &&
            other->misses <= line->misses)
            return other;
    }
    return NULL;
}

static fl_phrase age_text(uint64_t seconds)
{
    const uint64_t minute = 60, hour = 60 * minute, day = 24 * hour;
    return seconds < 2 * minute ? fl_phrase_of("%" PRIu64 "s", seconds)
           : seconds < 2 * hour ? fl_phrase_of("%" PRIu64 "m", seconds / minute)
           : seconds < 2 * day  ? fl_phrase_of("%" PRIu64 "h", seconds / hour)
                                : fl_phrase_of("%" PRIu64 "d", seconds / day);
}

static void print_top_line(const fl_cache_report *line, const fl_cache_report *earlier, double seconds)
{
    uint64_t hits = earlier ? line->hits - earlier->hits : 0;
    uint64_t rows = earlier ? hits + line->misses - earlier->misses : 0;
    fl_phrase hit_rate = rows ? share_text(hits, rows) : share_text(line->hits, line->hits + line->misses);
    printf("%10" PRIu32 " %10" PRIu32 " %10" PRIu64 " %5s %10s %10s %8s %9.0f %7" PRIu64 "  %s%s\n",
           line->session, line->id, line->rows,
           share_text(line->memory_rows + line->disk_rows, line->rows).text,
           fl_size_text(line->memory_bytes).text, fl_size_text(line->disk_bytes).text, hit_rate.text,
           rows ? (double)rows / seconds : 0.0, line->clients, line->label,
           line->is_outdated ? " (outdated)" : "");
    printf("%11sage %s%s%s\n", "", age_text(line->age).text, line->steps[0] ? ", steps: " : "", line->steps);
}

void print_top_table(const fl_report *report, const fl_report *earlier, double seconds)
{
    printf("Cache server on port %" PRIu64 ", process %" PRIu64 ": memory %s of %s (peak %s), disk %s\n\n",
           report->port, report->pid, fl_size_text(report->memory_reserved).text,
           fl_size_text(report->memory_allowed).text, fl_size_text(report->memory_peak).text,
           fl_size_text(report->disk_used).text);
    printf("%10s %10s %10s %5s %10s %10s %8s %9s %7s  %s\n", "Session", "Cache Id", "Rows", "Fill", "Memory",
           "Disk", "Hit rate", "Rows/s", "Clients", "Source");
    for (const fl_cache_report *line = report->caches; line < report->caches + report->count; line++)
        if (line->id)
            print_top_line(line, same_cache(earlier, line), seconds);
    if (report->stream_count > 0) {
        putchar('\n');
        print_streams(report);
    }
}
