/* The command line of `feedline`. Ctrl-C needs no handler: a run holds nothing that must be cleaned up. */
#include <signal.h>

#include "cli/cli.h"

enum {
    SUMMARY_COLUMN = 18
};

static const command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands.def"
    NULL
};

static void print_overview(FILE *out)
{
    fputs("Usage: feedline COMMAND [OPTIONS]\n\n", out);
    for (int i = 0; commands[i]; i++) {
        fputs("  ", out);
        int width = print_synopsis(out, commands[i]);
        fprintf(out, "%*s%s\n", SUMMARY_COLUMN - width, "", commands[i]->summary);
    }
    fputs("\n`feedline COMMAND --help` lists a command's options, and --version gives the version.\n"
          "Exit status: 0 done, 1 failed, 2 bad usage or a bad job.\n",
          out);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0)
        return printf("feedline %s\n", fl_version()) < 0;
    for (int i = 0; commands[i]; i++) {
        if (strcmp(argv[1], commands[i]->name) == 0)
            return call_command(commands[i], argc - 1, argv + 1);
    }
    report_bad_usage("unknown command", argv[1]);
    print_overview(stderr);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    /* So that a limit on file sizes is an error with a message, as a full disk is. */
    signal(SIGXFSZ, SIG_IGN);
    fl_on_progress(print_progress);
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("feedline: cannot write the output");
        return EXIT_FAILED;
    }
    return status;
}
