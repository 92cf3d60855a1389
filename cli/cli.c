#include "cli/cli.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "cli/progress.h"

static void print_message(const char *message, void *label)
{
    progress_erase();
    fprintf(stderr, "feedline: %s: %s\n", (const char *)label, message);
}

fl_status open_job(const options *given, fl_job **job, fl_error *err)
{
    fl_status status = fl_job_open(given->operand, job, err);
    for (int i = 0; i < given->setting_count && status == FL_OK; i++) {
        char *value = given->settings[i];
        const char *key = strsep(&value, "=");
        status = fl_job_set(*job, key, value, err);
    }
    if (status != FL_OK)
        return status;
    fl_job_set_workers(*job, (int)given->workers);
    fl_job_set_epochs(*job, given->epochs);
    fl_job_on_warning(*job, print_message, "warning");
    fl_job_on_bad_row(*job, print_message, "bad row");
    return FL_OK;
}

int report_failure(fl_status status, const fl_error *err)
{
    print_message(err->message, "error");
    return status == FL_ERR_JOB ? EXIT_USAGE : EXIT_FAILED;
}

int report_bad_usage(const char *problem, const char *word)
{
    fprintf(stderr, "feedline: %s '", problem);
    for (const unsigned char *c = (const unsigned char *)word; *c; c++)
        fprintf(stderr, isprint(*c) ? "%c" : "\\x%02x", *c);
    fputs("'; see `feedline --help`\n", stderr);
    return EXIT_USAGE;
}
