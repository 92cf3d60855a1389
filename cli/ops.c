/* `feedline ops` */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/json.h"

static void print_parameter(json *parameter, int indent)
{
    json *choices = json_get(parameter, "choices"), *preset = json_get(parameter, "default");
    printf("%*s%s: ", indent, "", json_text(parameter, "name"));
    json_print_joined(choices ? choices : json_get(parameter, "type"), " | ");
    if (json_is_true(parameter, "required")) {
        fputs(", required", stdout);
    } else if (strcmp(json_text(parameter, "default"), "null") != 0) {
        fputs(fy_node_is_sequence(preset) ? " = [" : " = ", stdout);
        json_print_joined(preset, ", ");
        fputs(fy_node_is_sequence(preset) ? "]" : "", stdout);
    }
    printf("\n%*s%s\n", indent + 4, "", json_text(parameter, "help"));
    JSON_EACH (field, json_get(parameter, "parameters"))
        print_parameter(field, indent + 4);
}

static void print_entry(json *entry)
{
    printf("%s (%s%s)\n  %s\n", json_text(entry, "name"), json_is_true(entry, "random") ? "random " : "",
           json_text(entry, "kind"), json_text(entry, "summary"));
    if (strcmp(json_text(entry, "matches"), "null") != 0)
        printf("  Matches: %s\n", json_text(entry, "matches"));
    JSON_EACH (parameter, json_get(entry, "parameters"))
        print_parameter(parameter, 4);
}

static int print_json(json *value)
{
    char *text = json_to_text(value);
    int status = puts(text) >= 0 ? EXIT_SUCCESS : EXIT_FAILED;
    free(text);
    return status;
}

static int print_ops(json *root, const options *given)
{
    if (has_flag(given, "json") && !given->operands[0])
        return print_json(root);
    int printed = 0;
    JSON_EACH (entry, json_get(root, "ops")) {
        if (given->operands[0] && strcmp(given->operands[0], json_text(entry, "name")) != 0)
            continue;
        if (has_flag(given, "json"))
            return print_json(entry);
        if (printed++ > 0)
            putchar('\n');
        print_entry(entry);
    }
    JSON_EACH (entry, json_get(root, "outputs")) {
        if (given->operands[0] && strcmp(given->operands[0], json_text(entry, "name")) != 0)
            continue;
        putchar('\n');
        print_entry(entry);
    }
    return printed > 0 ? EXIT_SUCCESS
                       : report_bad_usage("`feedline ops` lists nothing named", given->operands[0]);
}

static int ops(const options *given)
{
    fl_error err;
    char *text;
    fl_status status = fl_describe_ops(&text, &err);
    if (status != FL_OK)
        return report_failure(status, &err);
    json *root = json_parse(text);
    int exit_status = print_ops(root, given);
    json_free(root);
    return exit_status;
}

static const flag flags[] = {
    { "json", NULL, "Print the list as one JSON object" },
    { 0 },
};

const command ops_command = {
    .name = "ops",
    .operands = { { "NAME" } },
    .summary = "List sources, stages and ops with their parameters, or the one named",
    .example = "resize",
    .flags = flags,
    .run = ops,
};
