#include "cache_server/metrics.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <event2/buffer.h>
#include <event2/http.h>
#include <event2/listener.h>

#include "cache_server/listener.h"
#include "cache_server/report.h"

typedef struct metric {
    const char *name, *help;
    size_t offset;
} metric;

static const metric server_metrics[] = {
    { "server_memory_used_bytes", "Memory that holds indexes, rows and streams.",
      offsetof(fl_report, memory_used) },
    { "server_memory_reserved_bytes", "Memory taken from the system.", offsetof(fl_report, memory_reserved) },
    { "server_memory_peak_bytes", "The most that was ever reserved.", offsetof(fl_report, memory_peak) },
    { "server_memory_allowed_bytes", "The memory budget.", offsetof(fl_report, memory_allowed) },
    { "server_disk_used_bytes", "Disk space that holds rows.", offsetof(fl_report, disk_used) },
};

static const metric cache_metrics[] = {
    { "rows", "Rows in the dataset.", offsetof(fl_cache_report, rows) },
    { "memory_rows", "Rows in memory.", offsetof(fl_cache_report, memory_rows) },
    { "disk_rows", "Rows that are only on disk.", offsetof(fl_cache_report, disk_rows) },
    { "memory_bytes", "Memory used, with the index.", offsetof(fl_cache_report, memory_bytes) },
    { "disk_bytes", "Disk space used.", offsetof(fl_cache_report, disk_bytes) },
    { "clients", "Jobs that have the cache open.", offsetof(fl_cache_report, clients) },
    { "hits_total", "Rows served from memory or disk.", offsetof(fl_cache_report, hits) },
    { "misses_total", "Rows that a client computed.", offsetof(fl_cache_report, misses) },
};

static uint64_t value_of(const metric *figure, const void *report)
{
    return *(const uint64_t *)((const char *)report + figure->offset);
}

static void add_heading(struct evbuffer *out, const metric *figure)
{
    evbuffer_add_printf(out, "# HELP feedline_cache_%s %s\n# TYPE feedline_cache_%s %s\n", figure->name,
                        figure->help, figure->name, strstr(figure->name, "_total") ? "counter" : "gauge");
}

/* The label has no control characters: the report has escaped them. */
static void add_cache_sample(struct evbuffer *out, const metric *figure, const fl_cache_report *line)
{
    evbuffer_add_printf(out, "feedline_cache_%s{session=\"%" PRIu32 "\",cache=\"%" PRIu32 "\",source=\"",
                        figure->name, line->session, line->id);
    for (const char *next = line->label; *next; next++)
        evbuffer_add_printf(out, *next == '"' || *next == '\\' ? "\\%c" : "%c", *next);
    evbuffer_add_printf(out, "\"} %" PRIu64 "\n", value_of(figure, line));
}

static void on_request(struct evhttp_request *request, void *argument)
{
    size_t size;
    fl_report *report = report_make(argument, &size);
    if (!report) {
        evhttp_send_error(request, HTTP_INTERNAL, NULL);
        return;
    }
    struct evbuffer *out = evhttp_request_get_output_buffer(request);
    for (const metric *figure = server_metrics; figure < server_metrics + FL_COUNT_OF(server_metrics);
         figure++) {
        add_heading(out, figure);
        evbuffer_add_printf(out, "feedline_cache_%s %" PRIu64 "\n", figure->name, value_of(figure, report));
    }
    for (const metric *figure = cache_metrics; figure < cache_metrics + FL_COUNT_OF(cache_metrics);
         figure++) {
        add_heading(out, figure);
        for (uint64_t i = 0; i < report->count; i++)
            if (report->caches[i].id)
                add_cache_sample(out, figure, &report->caches[i]);
    }
    free(report);
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "text/plain; version=0.0.4; charset=utf-8");
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

fl_status metrics_listen(server *self, fl_error *err)
{
    self->metrics = evhttp_new(self->events);
    if (!self->metrics || evhttp_set_cb(self->metrics, "/metrics", on_request, self) != 0)
        return fl_fail_memory(err);
    evhttp_set_allowed_methods(self->metrics, EVHTTP_REQ_GET);
    evhttp_set_max_headers_size(self->metrics, 8192);
    evhttp_set_max_body_size(self->metrics, 0);
    evhttp_set_timeout(self->metrics, 5);
    struct evhttp_bound_socket *bound =
        evhttp_bind_socket_with_handle(self->metrics, FL_CACHE_HOST, (uint16_t)self->options.metrics_port);
    if (!bound)
        return fl_fail(err, FL_ERR_IO,
                       "cannot serve metrics on " FL_CACHE_HOST ":%d: %s; choose another --metrics_port",
                       self->options.metrics_port, fl_strerror(errno));
    evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), listener_pause);
    return FL_OK;
}

void metrics_close(server *self)
{
    if (self->metrics)
        evhttp_free(self->metrics);
}
