/* `feedline ops` */

#include "cli/cli.h"

static void print_parameter(const fl_value *parameter, int indent)
{
    const fl_value *choices = field(parameter, "choices"), *preset = field(parameter, "default");
    printf("%*s%s: ", indent, "", text_field(parameter, "name"));
    print_joined(choices->first ? choices : field(parameter, "type"), " | ");
    if (bool_field(parameter, "required")) {
        fputs(", required", stdout);
    } else if (preset->kind != FL_VALUE_NULL) {
        fputs(preset->kind == FL_VALUE_LIST ? " = [" : " = ", stdout);
        print_joined(preset, ", ");
        fputs(preset->kind == FL_VALUE_LIST ? "]" : "", stdout);
    }
    printf("\n%*s%s\n", indent + 4, "", text_field(parameter, "help"));
    FL_EACH (inner, field(parameter, "parameters"))
        print_parameter(inner, indent + 4);
}

static void print_entry(const fl_value *entry)
{
    printf("%s (%s%s)\n  %s\n", text_field(entry, "name"), bool_field(entry, "random") ? "random " : "",
           text_field(entry, "kind"), text_field(entry, "summary"));
    if (field(entry, "matches")->text)
        printf("  Matches: %s\n", text_field(entry, "matches"));
    FL_EACH (parameter, field(entry, "parameters"))
        print_parameter(parameter, 4);
}

static bool is_wanted(const options *given, const fl_value *entry)
{
    return !given->operands[0] || strcmp(given->operands[0], text_field(entry, "name")) == 0;
}

static int ops(const options *given)
{
    fl_error err;
    char *json;
    fl_status status = fl_describe_ops(&json, &err);
    if (status != FL_OK)
        return report_status(status, &err);
    const fl_value *root = take_json(json);
    if (has_flag(given, "json") && !given->operands[0])
        return puts(to_json(root)) < 0;
    int printed = 0;
    for (int i = 0; i < 2; i++) {
        FL_EACH (entry, field(root, i == 0 ? "ops" : "outputs")) {
            if (!is_wanted(given, entry))
                continue;
            if (has_flag(given, "json"))
                return puts(to_json(entry)) < 0;
            fputs(printed++ > 0 ? "\n" : "", stdout);
            print_entry(entry);
        }
    }
    return printed > 0 ? EXIT_SUCCESS
                       : report_bad_usage("`feedline ops` lists nothing named", given->operands[0]);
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
