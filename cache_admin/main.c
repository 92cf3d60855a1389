/* cache_admin, also installed as dataset-cache. As in MindSpore, every failure has the exit status 1. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cache/launch.h"
#include "cache_admin/commands.h"

static const char usage[] =
    "Commands, one at a time:\n"
    "  --start                        Start the server.\n"
    "  --stop                         Stop it. Without --persist, all sessions are dropped.\n"
    "  -g, --generate_session         Create a session and print its ID.\n"
    "  -d, --destroy_session ID...    Drop sessions with their caches. 0 is the default session.\n"
    "  --list_sessions                List the sessions and their caches.\n"
    "  --list_streams                 List the streams of `feedline serve`.\n"
    "  --server_info                  Show the server's configuration.\n"
    "  --top                          Watch each cache's source, steps, fill and hit rate, and the streams.\n"
    "  --prune                        Free the caches that no job is using.\n"
    "  --drop_cache ID...             Drop caches, by the IDs that --top shows.\n"
    "  --help                         Show this text.\n"
    "  --version                      Show feedline's version.\n"
    "\n"
    "Options for every command:\n"
    "  -p, --port N                   Names the server. Default: MS_CACHE_PORT, or 50052.\n"
    "  -h, --hostname 127.0.0.1       Nothing else is accepted.\n"
    "  --json                         Print the result as one JSON object.\n"
    "\n"
    "Options for --start:\n"
    "  --memory SIZE                  Memory for all caches and streams, such as 8G or 512M.\n"
    "  -r, --memory_cap_ratio R       The same, as a share of RAM or the cgroup's limit. Default: 0.8.\n"
    "  -s, --spilldir DIR             Where jobs with `spilling: true` put what does not fit.\n"
    "  --disk SIZE                    Disk space for all caches.\n"
    "  --persist                      Keep sessions and rows in the spill directory across restarts.\n"
    "  --foreground                   Do not detach, and also log to stderr.\n"
    "  --idle_timeout SECONDS         Exit after this long without clients.\n"
    "  --metrics_port N               Serve Prometheus metrics at http://127.0.0.1:N/metrics.\n"
    "  -l, --loglevel N               0 debug, 1 info, 2 warning, 3 error, 4 none. Default: GLOG_v, or 1.\n"
    "  -w, --workers N                Accepted for MindSpore's scripts; no effect.\n"
    "  -m, --shared_memory_size GB    Likewise.\n";

static void print_usage(void)
{
    fprintf(stderr, "Usage: %s COMMAND [OPTIONS]\n\n%s", program_invocation_short_name, usage);
}

/* With --foreground the server must be this very process, for its supervisor's signals. */
static fl_status become_server(char **argv, fl_error *err)
{
    static char program[PATH_MAX];
    fl_status status = fl_find_server_program(program, err);
    if (status != FL_OK)
        return status;
    argv[0] = program;
    execv(program, argv);
    return fl_fail(err, FL_ERR_IO, "cannot run '%s': %s", program, fl_strerror(errno));
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage();
        return EXIT_FAILURE;
    }
    fl_command_line line;
    fl_error err;
    if (fl_command_line_parse(argv + 1, &line, &err) != FL_OK) {
        fprintf(stderr, "%s\nSee `%s --help`.\n", err.message, program_invocation_short_name);
        return EXIT_FAILURE;
    }
    if (line.command == FL_COMMAND_HELP) {
        print_usage();
        return EXIT_SUCCESS;
    }
    fl_status status = FL_OK;
    if (line.command == FL_COMMAND_VERSION)
        puts("feedline " FL_VERSION);
    else
        status = line.command == FL_COMMAND_START ? become_server(argv, &err) : run_command(&line, &err);
    if (fflush(stdout) != 0 && status == FL_OK)
        status = fl_fail(&err, FL_ERR_IO, "cannot write the output: %s", fl_strerror(errno));
    if (status != FL_OK)
        fprintf(stderr, "%s\n", err.message);
    return status == FL_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
