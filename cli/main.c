/* The command line of `feedline`. Ctrl-C needs no handler: a run holds nothing that must be cleaned up. */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

#define SET_HELP                                                                                             \
    "  --set KEY=VALUE  Change one value of the job. KEY is a dotted path, such as\n"                        \
    "                   source.image_folder.path or stages.batch.batch_size\n"                               \
    "  --workers N      Threads to use (default: one for each usable CPU)\n"

typedef struct command {
    const char *name;
    int (*run)(const options *given);
    const char *flags; /* The `val` of each option it takes. */
    bool needs_job;
    const char *help;
} command;

static const command commands[] = {
    { "run", run_command, "ewsdj", true,
      "Usage: feedline run JOB [OPTIONS]\n\n"
      "Run a job and report each epoch.\n\n"
      "  --epochs N       Epochs to run (default: 1)\n" SET_HELP
      "  --digest         Hash every column's type, shape and bytes, in order\n"
      "  --json           Print the report as one JSON object\n\n"
      "Example: feedline run train.yaml --epochs 2 --set source.image_folder.path=photos\n" },
    { "explain", explain_command, "wsj", true,
      "Usage: feedline explain JOB [OPTIONS]\n\n"
      "Show a job's plan: columns, types, shapes, order, fusion and the cache's size.\n\n" SET_HELP
      "  --json           Print the plan as one JSON object\n\n"
      "Example: feedline explain train.yaml\n" },
    { "ops", ops_command, "j", false,
      "Usage: feedline ops [NAME] [--json]\n\n"
      "List every source, stage and op with its parameters, or only the one named.\n\n"
      "Example: feedline ops resize\n" },
};

static const char overview[] =
    "Usage: feedline COMMAND [OPTIONS]\n\n"
    "  run JOB      Run a job and report each epoch\n"
    "  explain JOB  Show a job's plan without running it\n"
    "  ops [NAME]   List sources, stages and ops with their parameters\n\n"
    "`feedline COMMAND --help` lists a command's options, and --version gives the version.\n"
    "Exit status: 0 done, 1 failed, 2 bad usage or a bad job.\n";

static bool read_number(const char *text, int64_t most, int64_t *out)
{
    char *end;
    errno = 0;
    *out = strtoll(text, &end, 10);
    return errno == 0 && *end == '\0' && *out >= 1 && *out <= most;
}

/* Returns an exit status, or -1 to go on. */
static int read_options(const command *chosen, int argc, char **argv, options *given)
{
    static const struct option known[] = {
        { "epochs", required_argument, NULL, 'e' },
        { "workers", required_argument, NULL, 'w' },
        { "set", required_argument, NULL, 's' },
        { "digest", no_argument, NULL, 'd' },
        { "json", no_argument, NULL, 'j' },
        { "help", no_argument, NULL, 'h' },
        { 0 },
    };
    /* With the leading '-' words stay in order, so `word` is the one being read. */
    for (int flag, word = optind; (flag = getopt_long(argc, argv, "-:h", known, NULL)) != -1; word = optind) {
        const char *value = optarg ? optarg : "";
        if (flag == 'h')
            return fputs(chosen->help, stdout) < 0;
        if (flag == ':')
            return report_bad_usage("a value must follow", argv[word]);
        if (flag == 1 && given->operand)
            return report_bad_usage("unexpected word", value);
        if (flag != 1 && !strchr(chosen->flags, flag))
            return report_bad_usage("this command has no option", argv[word]);
        if (flag == 'e' && !read_number(value, INT32_MAX, &given->epochs))
            return report_bad_usage("--epochs takes a whole number from 1, not", value);
        if (flag == 'w' && !read_number(value, 1024, &given->workers))
            return report_bad_usage("--workers takes a whole number from 1 to 1024, not", value);
        if (flag == 's' && !strchr(value, '='))
            return report_bad_usage("--set takes KEY=VALUE, not", value);
        if (flag == 's')
            given->settings[given->setting_count++] = optarg;
        if (flag == 1)
            given->operand = value;
        given->digest |= flag == 'd';
        given->json |= flag == 'j';
    }
    if (optind < argc && !given->operand)
        given->operand = argv[optind++];
    if (optind < argc)
        return report_bad_usage("unexpected word", argv[optind]);
    return chosen->needs_job && !given->operand ? report_bad_usage("a job file must follow", chosen->name)
                                                : -1;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        fputs(overview, stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        return fputs(overview, stdout) < 0;
    if (strcmp(argv[1], "--version") == 0)
        return printf("feedline %s\n", fl_version()) < 0;
    for (const command *chosen = commands; chosen < commands + sizeof commands / sizeof *commands; chosen++) {
        if (strcmp(argv[1], chosen->name) != 0)
            continue;
        options given = { .epochs = 1, .settings = calloc((size_t)argc, sizeof(char *)) };
        int status = given.settings ? read_options(chosen, argc - 1, argv + 1, &given) : EXIT_FAILED;
        if (status < 0)
            status = chosen->run(&given);
        free(given.settings);
        return status;
    }
    return report_bad_usage("unknown command", argv[1]);
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("feedline: cannot write the output");
        return EXIT_FAILED;
    }
    return status;
}
