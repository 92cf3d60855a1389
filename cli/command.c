#include "cli/command.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/url.h"
#include "cli/messages.h"
#include "cli/values.h"

enum {
    GO_ON = -1,
    MOST_FLAGS = 32,
    FIRST_FLAG_CODE = 256, /* For getopt: past every letter. */
    HELP_COLUMN = 22
};

static const command *running;

int report_bad_usage(const char *problem, const char *word)
{
    char *shown = (char *)format_text("%s", word);
    fl_hide_url_secrets(shown);
    fprintf(stderr, "feedline: %s '%s'%s\n", problem, escaped(shown),
            running ? format_text("; see `feedline %s --help`", running->name) : "");
    return EXIT_USAGE;
}

const char *flag_text(const options *given, const char *name)
{
    for (int i = given->flag_count - 1; i >= 0; i--) {
        if (strcmp(given->flags[i].flag->name, name) == 0)
            return given->flags[i].value;
    }
    return NULL;
}

bool has_flag(const options *given, const char *name)
{
    return flag_text(given, name) != NULL;
}

int64_t flag_number(const options *given, const char *name, int64_t otherwise)
{
    const char *text = flag_text(given, name);
    return text ? strtoll(text, NULL, 10) : otherwise;
}

int print_synopsis(FILE *out, const command *chosen)
{
    int width = fprintf(out, "%s", chosen->name);
    for (int i = 0; i < MOST_OPERANDS && chosen->operands[i].name; i++)
        width += fprintf(out, chosen->operands[i].needs ? " %s" : " [%s]", chosen->operands[i].name);
    return width;
}

static void print_flag(const flag *one)
{
    int width = printf("  ");
    if (one->letter)
        width += printf("-%c, ", one->letter);
    width += printf("--%s%s%s  ", one->name, one->value ? " " : "", one->value ? one->value : "");
    for (const char *line = one->help; *line; line += *line == '\n', width = 0) {
        int length = (int)strcspn(line, "\n");
        printf("%*s%.*s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "", length, line);
        line += length;
    }
}

static int print_help(const command *chosen)
{
    fputs("Usage: feedline ", stdout);
    print_synopsis(stdout, chosen);
    for (const flag *one = chosen->flags; one->name; one++) {
        if (one->required)
            printf(" --%s %s", one->name, one->value);
    }
    printf(" [OPTIONS]\n\n%s.\n", chosen->summary);
    if (chosen->details)
        puts(chosen->details);
    putchar('\n');
    for (const flag *one = chosen->flags; one->name; one++)
        print_flag(one);
    printf("\nExample: feedline %s %s\n", chosen->name, chosen->example);
    return EXIT_SUCCESS;
}

static bool is_in_range(const flag *one, const char *text)
{
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    return errno == 0 && end != text && *end == '\0' && number >= one->least && number <= one->most;
}

/* NULL if the value suits the flag. Otherwise what it takes: "a, b or c". */
static const char *expected_instead(const flag *one, const char *value)
{
    if (one->most && !is_in_range(one, value))
        return format_text("a whole number from %" PRId64 " to %" PRId64, one->least, one->most);
    if (one->value && strchr(one->value, '=') && !strchr(value, '='))
        return one->value;
    const char *all = NULL;
    for (const char *const *choice = one->choices; choice && *choice; choice++) {
        if (strcmp(*choice, value) == 0)
            return NULL;
        all = all ? format_text("%s%s %s", all, choice[1] ? "," : " or", *choice) : *choice;
    }
    return all;
}

static int add_flag(options *given, const flag *one, const char *value)
{
    const char *expected = expected_instead(one, value);
    if (expected)
        return report_bad_usage(format_text("--%s takes %s, not", one->name, expected), value);
    given->flags[given->flag_count++] = (given_flag){ one, value };
    return GO_ON;
}

/* The library keeps them, so no report can show one. */
static const char *without_secrets(const char *word)
{
    char *name;
    const char *kept =
        format_text("%s", (const char *)checked(fl_public_name(word, &name, NULL) == FL_OK ? name : NULL));
    free(name);
    return kept;
}

static int add_operand(options *given, const command *chosen, const char *word)
{
    for (int i = 0; i < MOST_OPERANDS && chosen->operands[i].name; i++) {
        if (i == given->operand_count || chosen->operands[i].repeats) {
            given->operands[given->operand_count++] = without_secrets(word);
            return GO_ON;
        }
    }
    return report_bad_usage("unexpected word", word);
}

static int check_complete(const options *given, const command *chosen)
{
    for (int i = 0; i < MOST_OPERANDS; i++)
        if (chosen->operands[i].needs && !given->operands[i])
            return report_bad_usage(format_text("%s must follow", chosen->operands[i].needs), chosen->name);
    for (const flag *one = chosen->flags; one->name; one++)
        if (one->required && !has_flag(given, one->name))
            return report_bad_usage(format_text("--%s %s must follow", one->name, one->value), chosen->name);
    return GO_ON;
}

static const flag *flag_with_code(const command *chosen, int code)
{
    for (const flag *one = chosen->flags; one->name; one++) {
        if (code == one->letter || code == FIRST_FLAG_CODE + (one - chosen->flags))
            return one;
    }
    return NULL;
}

static int read_words(const command *chosen, int argc, char **argv, options *given)
{
    struct option known[MOST_FLAGS + 2] = { { "help", no_argument, NULL, 'h' } };
    /* With the leading '-' words stay in order, so `word` is the one being read. */
    char letters[2 * MOST_FLAGS + 4] = "-:h", *end = letters + strlen(letters);
    for (int i = 0; i < MOST_FLAGS && chosen->flags[i].name; i++) {
        const flag *one = &chosen->flags[i];
        known[i + 1] = (struct option){ one->name, one->value ? required_argument : no_argument, NULL,
                                        FIRST_FLAG_CODE + i };
        if (one->letter)
            end += sprintf(end, "%c%s", one->letter, one->value ? ":" : "");
    }
    int status = GO_ON;
    for (int code, word = optind;
         status == GO_ON && (code = getopt_long(argc, argv, letters, known, NULL)) != -1; word = optind) {
        const flag *one = flag_with_code(chosen, code);
        if (code == 'h')
            status = print_help(chosen);
        else if (code == 1)
            status = add_operand(given, chosen, optarg);
        else if (one)
            status = add_flag(given, one, optarg ? optarg : "");
        else
            status = report_bad_usage(code == ':' ? "a value must follow" : "this command has no option",
                                      argv[word]);
    }
    while (status == GO_ON && optind < argc)
        status = add_operand(given, chosen, argv[optind++]);
    return status == GO_ON ? check_complete(given, chosen) : status;
}

int call_command(const command *chosen, int argc, char **argv)
{
    running = chosen;
    size_t most_flags = 1; /* One word may hold several letters. */
    for (int i = 0; i < argc; i++)
        most_flags += strlen(argv[i]);
    options given = { .operands = allocate((size_t)argc + MOST_OPERANDS, sizeof(char *)),
                      .flags = allocate(most_flags, sizeof(given_flag)) };
    int status = read_words(chosen, argc, argv, &given);
    return status == GO_ON ? chosen->run(&given) : status;
}
