#include "cache_admin/commands.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cache/connection.h"
#include "cache_admin/json.h"
#include "cache_admin/tables.h"

#define STOP_TIMEOUT (60 * FL_SECOND)
#define TOP_INTERVAL_MILLISECONDS 1000

typedef struct admin {
    const fl_command_line *line;
    fl_runtime_files files;
    int socket;
    fl_reply reply;
    fl_arena arena;
    fl_value *result; /* What --json prints. */
    fl_error *err;
} admin;

static fl_status unreachable(const admin *self, int number)
{
    if (number == ECONNREFUSED || number == ECONNRESET)
        return fl_fail(self->err, FL_ERR_CACHE,
                       "Server on port %d is not reachable or has been shutdown already. "
                       "`cache_admin --start` starts one, and --port names another.",
                       self->line->port);
    return fl_fail(self->err, FL_ERR_CACHE, "Server on port %d does not answer: %s. Its log is '%s'.",
                   self->line->port, fl_strerror(number), self->files.log.text);
}

/* Each call has its own connection, since the server drops one that falls silent. */
static fl_status call(admin *self, fl_request_kind kind, const void *body, size_t size,
                      size_t least_reply_size)
{
    fl_reply_free(&self->reply);
    if (self->socket >= 0)
        close(self->socket);
    fl_deadline deadline = fl_deadline_in(FL_CALL_TIMEOUT, NULL);
    int number = fl_connect(&self->files, deadline, &self->socket);
    if (number == 0)
        number = fl_call_server(self->socket, kind, body, size, deadline, &self->reply);
    if (number != 0)
        return unreachable(self, number);
    if (self->reply.kind != FL_REPLY_DONE)
        return fl_fail(self->err, FL_ERR_CACHE, "%s", (const char *)self->reply.body);
    return self->reply.size >= least_reply_size ? FL_OK : unreachable(self, EPROTO);
}

FL_PRINTF(2) static void say(const admin *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!self->line->json)
        vprintf(format, arguments);
    va_end(arguments);
}

/* The socket closes a moment before the process ends. */
static int await_exit(int socket, fl_deadline deadline)
{
    struct ucred peer = { 0 };
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer });
    int process = (int)syscall(SYS_pidfd_open, peer.pid, 0);
    int number = process >= 0 ? fl_await(process, POLLIN, deadline) : fl_await(socket, POLLRDHUP, deadline);
    if (process >= 0)
        close(process);
    return number;
}

static fl_status stop(admin *self)
{
    fl_status status = call(self, FL_REQUEST_STOP, NULL, 0, 0);
    if (status != FL_OK)
        return status;
    int number = await_exit(self->socket, fl_deadline_in(STOP_TIMEOUT, NULL));
    if (number != 0)
        return unreachable(self, number);
    say(self, "Cache server on port %d has been stopped successfully.\n", self->line->port);
    fl_value_add_bool(&self->arena, self->result, "stopped", true);
    return FL_OK;
}

static fl_status generate_session(admin *self)
{
    fl_status status = call(self, FL_REQUEST_CREATE_SESSION, NULL, 0, sizeof(uint32_t));
    if (status != FL_OK)
        return status;
    uint32_t id = *(const uint32_t *)self->reply.body;
    say(self, "Session created for server on port %d: %" PRIu32 "\n", self->line->port, id);
    fl_value_add_int(&self->arena, self->result, "session_id", id);
    return FL_OK;
}

static fl_status destroy_sessions(admin *self)
{
    fl_value *destroyed = fl_value_add(&self->arena, self->result, "destroyed", FL_VALUE_LIST);
    for (int i = 0; i < self->line->id_count; i++) {
        uint32_t id = self->line->ids[i];
        fl_status status = call(self, FL_REQUEST_DESTROY_SESSION, &id, sizeof id, 0);
        if (status != FL_OK)
            return status;
        say(self, "Drop session %" PRIu32 " successfully for server on port %d\n", id, self->line->port);
        fl_value_add_int(&self->arena, destroyed, NULL, id);
    }
    return FL_OK;
}

static void report_freed(admin *self, const fl_prune_reply *freed, const char *kind)
{
    say(self, "Freed %" PRIu64 " %s%s on port %d: %s of memory and %s of disk.\n", freed->caches, kind,
        freed->caches == 1 ? "" : "s", self->line->port, fl_size_text(freed->memory_bytes).text,
        fl_size_text(freed->disk_bytes).text);
    fl_value_add_int(&self->arena, self->result, "caches", (int64_t)freed->caches);
    fl_value_add_int(&self->arena, self->result, "memory_bytes", (int64_t)freed->memory_bytes);
    fl_value_add_int(&self->arena, self->result, "disk_bytes", (int64_t)freed->disk_bytes);
}

static fl_status prune(admin *self)
{
    fl_status status = call(self, FL_REQUEST_PRUNE, NULL, 0, sizeof(fl_prune_reply));
    if (status == FL_OK)
        report_freed(self, self->reply.body, "idle cache");
    return status;
}

static fl_status drop_caches(admin *self)
{
    fl_prune_reply sum = { 0 };
    for (int i = 0; i < self->line->id_count; i++) {
        fl_status status = call(self, FL_REQUEST_DROP, &self->line->ids[i], sizeof(uint32_t), sizeof sum);
        if (status != FL_OK)
            return status;
        const fl_prune_reply *freed = self->reply.body;
        sum = (fl_prune_reply){ sum.caches + freed->caches, sum.memory_bytes + freed->memory_bytes,
                                sum.disk_bytes + freed->disk_bytes };
    }
    report_freed(self, &sum, "cache");
    return FL_OK;
}

static fl_status fetch_report(admin *self, fl_report **report)
{
    fl_status status = call(self, FL_REQUEST_REPORT, NULL, 0, 0);
    if (status != FL_OK)
        return status;
    *report = fl_reply_take_report(&self->reply);
    return *report ? FL_OK : unreachable(self, EPROTO);
}

static fl_status show_report(admin *self)
{
    fl_report *report;
    fl_status status = fetch_report(self, &report);
    if (status != FL_OK)
        return status;
    fl_command command = self->line->command;
    if (command == FL_COMMAND_LIST_STREAMS && self->line->json)
        add_streams(&self->arena, self->result, report);
    else if (command == FL_COMMAND_LIST_STREAMS)
        print_stream_table(report);
    else if (self->line->json)
        (command == FL_COMMAND_SERVER_INFO ? add_server_info : add_sessions)(&self->arena, self->result,
                                                                             report);
    else if (command == FL_COMMAND_TOP)
        print_top_table(report, NULL, 0);
    else
        (command == FL_COMMAND_SERVER_INFO ? print_server_table : print_session_table)(report);
    free(report);
    return FL_OK;
}

/* It changes none of the terminal's modes, so Ctrl-C needs no handler. */
static fl_status show_live(admin *self)
{
    fl_report *earlier = NULL, *report;
    int64_t earlier_time = 0;
    fl_status status;
    while ((status = fetch_report(self, &report)) == FL_OK) {
        int64_t now = fl_now();
        fputs("\033[H\033[J", stdout);
        print_top_table(report, earlier, (double)(now - earlier_time) / FL_SECOND);
        fflush(stdout);
        free(earlier);
        earlier = report;
        earlier_time = now;
        poll(NULL, 0, TOP_INTERVAL_MILLISECONDS);
    }
    free(earlier);
    return status;
}

static fl_status dispatch(admin *self)
{
    switch (self->line->command) {
    case FL_COMMAND_STOP:
        return stop(self);
    case FL_COMMAND_GENERATE_SESSION:
        return generate_session(self);
    case FL_COMMAND_DESTROY_SESSION:
        return destroy_sessions(self);
    case FL_COMMAND_PRUNE:
        return prune(self);
    case FL_COMMAND_DROP_CACHE:
        return drop_caches(self);
    case FL_COMMAND_TOP:
        return isatty(STDOUT_FILENO) && !self->line->json ? show_live(self) : show_report(self);
    default:
        return show_report(self);
    }
}

fl_status run_command(const fl_command_line *line, fl_error *err)
{
    admin self = { .line = line, .socket = -1, .err = err };
    self.result = fl_value_add(&self.arena, NULL, NULL, FL_VALUE_MAP);
    char *json = NULL;
    fl_status status = fl_runtime_files_find(line->port, &self.files, err);
    if (status == FL_OK)
        status = dispatch(&self);
    if (status == FL_OK && line->json)
        status = fl_value_to_json(&self.arena, self.result, &json, err);
    if (json)
        puts(json);
    free(json);
    fl_reply_free(&self.reply);
    fl_arena_free(&self.arena);
    if (self.socket >= 0)
        close(self.socket);
    return status;
}
