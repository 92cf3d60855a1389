#include "cli/messages.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/progress.h"

/* A job with no file is one that a command wrote, so its lines would only mislead. */
void print_message(const char *message, void *label)
{
    static const char start[] = "the job, line ", aside[] = " (the job, line ";
    const char *rest = strncmp(message, start, strlen(start)) == 0 ? strstr(message, ": ") : NULL;
    message = rest ? rest + 2 : message;
    const char *open = strstr(message, aside), *close = open ? strchr(open, ')') : NULL;
    progress_erase();
    fprintf(stderr, "feedline: %s: %.*s%s\n", (const char *)label,
            (int)(close ? (size_t)(open - message) : strlen(message)), message, close ? close + 1 : "");
}

void print_warning(const char *message, void *unused)
{
    print_message(message, "warning");
}

/* Any thread may call it, so it leaves the progress bar alone. */
void print_progress(const char *message)
{
    fprintf(stderr, "feedline: %s\n", message);
}

int report_status(fl_status status, const fl_error *err)
{
    if (status == FL_OK)
        return EXIT_SUCCESS;
    print_message(err->message, "error");
    return status == FL_ERR_JOB ? EXIT_USAGE : EXIT_FAILED;
}
