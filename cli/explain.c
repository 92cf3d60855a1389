/* `feedline explain` */

#include <string.h>

#include "cli/cli.h"

enum {
    CLASSES_SHOWN = 10
};

static void print_columns(const fl_value *owner, int indent)
{
    int width = 0;
    FL_EACH (column, field(owner, "columns")) {
        printf("%s%*s%s: %s[", width ? "\n" : "", width, "", text_field(column, "name"),
               text_field(column, "type"));
        print_joined(field(column, "shape"), ", ");
        putchar(']');
        width = indent;
    }
}

static void print_source(const fl_value *source)
{
    const char *rows = field(source, "rows")->text;
    printf("Source   %s\n         %s rows", text_field(source, "path"), rows ? rows : "no fixed number of");
    const fl_value *classes = field(source, "classes");
    int count = classes->count;
    if (count > 0)
        printf(" in %d classes:", count);
    for (int i = 0; i < count && i < CLASSES_SHOWN; i++) {
        const char *name = item(classes, i)->text;
        printf(" %d=%s", i, name ? name : "(unused)");
    }
    puts(count > CLASSES_SHOWN ? " ... (--json lists all)" : "");
}

static void print_order(const fl_value *plan)
{
    const char *before = "Order    ";
    FL_EACH (step, field(plan, "steps")) {
        if (bool_field(step, "order")) {
            printf("%s%s", before, text_field(step, "name"));
            before = ", then ";
        }
    }
    printf("%s; seed %s", *before == ',' ? "" : "Order    as stored", text_field(plan, "seed"));
    if (int_field(plan, "shards") > 1)
        printf("; one of %" PRId64 " shards", int_field(plan, "shards"));
    const char *unit = text_field(field(plan, "source"), "shuffled_by");
    bool is_compressed = !bool_field(field(plan, "source"), "random_access");
    if (strcmp(unit, "files") == 0)
        puts("; shuffled by file");
    else if (strcmp(unit, "rows") == 0)
        puts(is_compressed ? "; compressed, and read at random" : "");
    else if (is_compressed)
        puts("; compressed, so shuffled and sharded by block");
    else
        puts(strcmp(unit, "blocks") == 0 ? "; shuffled and sharded by block" : "");
}

static void print_steps(const fl_value *plan)
{
    const char *heading = "Steps";
    FL_EACH (step, field(plan, "steps")) {
        const char *name = format_text("%s%s", text_field(step, "name"),
                                       bool_field(step, "sequential") ? " (in sequence)" : "");
        print_columns(step, printf("%-9s%-*s", heading, field(step, "columns")->first ? 28 : 0, name));
        putchar('\n');
        heading = "";
    }
    heading = "Fused";
    FL_EACH (pass, field(plan, "fused")) {
        printf("%-9sone pass for ", heading);
        print_joined(pass, " + ");
        putchar('\n');
        heading = "";
    }
}

static void print_cache(const fl_value *cache)
{
    if (!cache->first) {
        puts("Cache    none");
        return;
    }
    int64_t rows = int_field(cache, "rows"), fitting = int_field(cache, "rows_that_fit");
    printf("Cache    about %s; %" PRId64 "%% of it fits in the %s of memory available\n",
           fl_size_text((uint64_t)int_field(cache, "estimated_bytes")).text,
           rows > 0 ? 100 * fitting / rows : 100,
           fl_size_text((uint64_t)int_field(cache, "available_bytes")).text);
}

static void print_choices(const fl_value *choices)
{
    FL_EACH (choice, choices) {
        const char *after = field(choice, "after")->text, *before = field(choice, "before")->text;
        printf("         auto%s: ",
               choices->count > 1 ? format_text(", for %s", text_field(choice, "source")) : "");
        printf("%s%s%s%s, since %s\n", after ? "after " : "no place", after ? after : "",
               before ? " and before " : "", before ? before : "", text_field(choice, "reason"));
    }
}

static void print_plan(const fl_value *plan)
{
    print_source(field(plan, "source"));
    print_order(plan);
    print_steps(plan);
    print_cache(field(plan, "cache"));
    print_choices(field(plan, "auto_cache"));
    print_columns(plan, printf("Output   "));
    int64_t batches = int_field(plan, "batches_per_epoch");
    if (batches >= 0)
        printf("\n         %" PRId64 " per epoch", batches);
    else
        printf("\n         no fixed number per epoch");
    printf("\nWorkers  %s\n", text_field(plan, "workers"));
}

static int explain(const options *given)
{
    fl_error err;
    fl_job *job;
    fl_value *plan = NULL;
    fl_status status = open_job(given, &job, &err);
    if (status == FL_OK)
        status = describe_job(fl_job_describe, job, &plan, &err);
    fl_job_free(job);
    if (plan && has_flag(given, "json"))
        puts(to_json(plan));
    else if (plan)
        print_plan(plan);
    return report_status(status, &err);
}

static const flag flags[] = {
    { SET_FLAG },
    { WORKERS_FLAG },
    { "json", NULL, "Print the plan as one JSON object" },
    { 0 },
};

const command explain_command = {
    .name = "explain",
    .operands = { { JOB_OPERAND } },
    .summary = "Show a job's plan without running it",
    .details = "The plan has columns, types, shapes, order, fusion, and the cache's place and size.",
    .example = "train.yaml",
    .flags = flags,
    .run = explain,
};
