/* `feedline explain` */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/json.h"
#include "cli/text.h"

enum {
    CLASSES_SHOWN = 10
};

static void print_columns(json *owner, int indent)
{
    int width = 0;
    JSON_EACH (column, json_get(owner, "columns")) {
        printf("%s%*s%s: %s[", width ? "\n" : "", width, "", json_text(column, "name"),
               json_text(column, "type"));
        json_print_joined(json_get(column, "shape"), ", ");
        putchar(']');
        width = indent;
    }
}

static void print_source(json *source)
{
    printf("Source   %s\n         %" PRId64 " rows", json_text(source, "path"), json_count(source, "rows"));
    json *classes = json_get(source, "classes");
    int count = fy_node_sequence_item_count(classes);
    if (count > 0)
        printf(" in %d classes:", count);
    for (int i = 0; i < count && i < CLASSES_SHOWN; i++) {
        json *name = fy_node_sequence_get_by_index(classes, i);
        printf(" %d=%s", i, fy_node_get_style(name) == FYNS_PLAIN ? "(unused)" : fy_node_get_scalar0(name));
    }
    puts(count > CLASSES_SHOWN ? " ... (--json lists all)" : "");
}

static void print_order(json *plan)
{
    const char *before = "Order    ";
    JSON_EACH (step, json_get(plan, "steps")) {
        if (json_is_true(step, "order")) {
            printf("%s%s", before, json_text(step, "name"));
            before = ", then ";
        }
    }
    printf("%s; seed %s", *before == ',' ? "" : "Order    as stored", json_text(plan, "seed"));
    if (json_count(plan, "shards") > 1)
        printf("; one of %" PRId64 " shards", json_count(plan, "shards"));
    puts(json_is_true(json_get(plan, "source"), "random_access")
             ? ""
             : "; compressed, so shuffled and sharded by block");
}

static void print_steps(json *plan)
{
    const char *heading = "Steps";
    JSON_EACH (step, json_get(plan, "steps")) {
        bool has_columns = !fy_node_sequence_is_empty(json_get(step, "columns"));
        char name[64];
        snprintf(name, sizeof name, "%s%s", json_text(step, "name"),
                 json_is_true(step, "sequential") ? " (in sequence)" : "");
        print_columns(step, printf("%-9s%-*s", heading, has_columns ? 28 : 0, name));
        putchar('\n');
        heading = "";
    }
    heading = "Fused";
    JSON_EACH (pass, json_get(plan, "fused")) {
        printf("%-9sone pass for ", heading);
        json_print_joined(pass, " + ");
        putchar('\n');
        heading = "";
    }
}

static void print_cache(json *cache)
{
    if (!fy_node_is_mapping(cache)) {
        puts("Cache    none");
        return;
    }
    int64_t rows = json_count(cache, "rows"), fitting = json_count(cache, "rows_that_fit");
    fputs("Cache    about ", stdout);
    put_size(stdout, json_count(cache, "estimated_bytes"));
    printf("; %" PRId64 "%% of it fits in the ", rows > 0 ? 100 * fitting / rows : 100);
    put_size(stdout, json_count(cache, "available_bytes"));
    puts(" of memory available");
}

static void print_plan(json *plan)
{
    print_source(json_get(plan, "source"));
    print_order(plan);
    print_steps(plan);
    print_cache(json_get(plan, "cache"));
    print_columns(plan, printf("Output   "));
    int64_t batches = json_count(plan, "batches_per_epoch");
    if (batches >= 0)
        printf("\n         %" PRId64 " per epoch", batches);
    else
        printf("\n         no fixed number per epoch");
    printf("\nWorkers  %s\n", json_text(plan, "workers"));
}

static int explain(const options *given)
{
    fl_error err;
    fl_job *job;
    char *text;
    fl_status status = open_job(given, &job, &err);
    if (status == FL_OK)
        status = fl_job_describe(job, &text, &err);
    fl_job_free(job);
    if (status != FL_OK)
        return report_failure(status, &err);
    if (has_flag(given, "json")) {
        puts(text);
        free(text);
    } else {
        json *plan = json_parse(text);
        print_plan(plan);
        json_free(plan);
    }
    return EXIT_SUCCESS;
}

static const flag flags[] = {
    SET_FLAG,
    WORKERS_FLAG,
    { "json", NULL, "Print the plan as one JSON object" },
    { 0 },
};

const command explain_command = {
    .name = "explain",
    .operands = { JOB_OPERAND },
    .summary = "Show a job's plan without running it",
    .details = "The plan has columns, types, shapes, order, fusion and the cache's size.",
    .example = "train.yaml",
    .flags = flags,
    .run = explain,
};
