#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/value.h"

static fl_arena arena;
static fl_error err;

static void free_arena(void)
{
    fl_arena_free(&arena);
}

TestSuite(value, .fini = free_arena);

static fl_value *parse(const char *text)
{
    fl_value *value;
    return fl_value_parse(&arena, "job.yaml", text, strlen(text), &value, &err) == FL_OK ? value : NULL;
}

static void expect_refusal(const char *text, const char *message)
{
    cr_expect_null(parse(text));
    cr_expect(strstr(err.message, message), "%s", err.message);
}

Test(value, values_know_their_lines_despite_a_bom_and_crlf)
{
    fl_value *root =
        parse("\xef\xbb\xbfseed: 7\r\n\r\nstages:\r\n  - decode\r\n  - batch:\r\n      size: 2\r\n");
    cr_assert_not_null(root, "%s", err.message);
    cr_expect_str_eq(fl_value_get(root, "seed")->text, "7");
    const fl_value *stages = fl_value_get(root, "stages");
    cr_expect_eq(stages->line, 3);
    cr_expect_eq(stages->first->line, 4);
    cr_expect_eq(fl_value_get(fl_value_get(stages->last, "batch"), "size")->line, 6);
}

Test(value, apostrophes_in_single_quotes_are_read_right_or_refused)
{
    for (int pattern = 0; pattern < 1 << 12; pattern++) {
        char meant[8] = "", job[32] = "\xef\xbb\xbfk: '", *end = strchr(job, '\0');
        for (int i = 0; i < 6 && (meant[i] = "\0'a "[pattern >> 2 * i & 3]); i++)
            end = mempcpy(end, (char[]){ meant[i], '\'' }, meant[i] == '\'' ? 2 : 1);
        *end = '\'';
        if (strstr(meant, "''"))
            expect_refusal(job, "line 1: text with two apostrophes in a row needs double quotes");
        else
            cr_assert_str_eq(fl_value_get(parse(job), "k")->text, meant, "%s", job);
    }
    cr_expect_str_eq(fl_value_get(parse("k: \"a''''b\""), "k")->text, "a''''b");
}

Test(value, json_indented_with_tabs_is_read)
{
    fl_value *root = parse("{\n\t\"a\": {\n\t\t\"b\": [1,\n\t\t2]\n\t}\n}\n");
    cr_assert_not_null(root, "%s", err.message);
    cr_expect_eq(fl_value_get(fl_value_get(root, "a"), "b")->count, 2);
}

Test(value, bad_documents_are_refused_with_their_line)
{
    expect_refusal("a: 1\nb: [1, 2}\nc: 3\n", "job.yaml, line 2: this is not valid YAML");
    expect_refusal("a: 1\nb: 2\na: 3\n", "line 3: 'a' was already given on line 1");
    expect_refusal("a: 1\n# caf\xe9\nb: 2\n", "line 2: this is not UTF-8");
    expect_refusal("a: 1\n---\nb: 2\n", "second document");
    expect_refusal("files: *.tfrecord\n", "put it in quotes");
    expect_refusal("# nothing\n", "job.yaml is empty");
}

Test(value, a_merge_key_brings_the_keys_that_a_mapping_lacks)
{
    fl_value *root = parse("a: &a {x: 1, y: 2}\nb: &b {<<: *a, z: 3}\n"
                           "c: {y: [9], w: 0, <<: [{x: 5}, *b], \"<<\": text}\n");
    cr_assert_not_null(root, "%s", err.message);
    char *json;
    cr_assert_eq(fl_value_to_json(&arena, fl_value_get(root, "c"), &json, &err), FL_OK);
    cr_expect_str_eq(json, "{\"x\": 5, \"y\": [9], \"z\": 3, \"w\": 0, \"<<\": \"text\"}");
    free(json);
    cr_expect_eq(fl_value_get(root, "c")->count, 5);
    cr_expect_str_eq(fl_value_get(fl_value_get(root, "b"), "y")->text, "2");
    expect_refusal("a: 1\n<<: base\n", "line 2: '<<' merges mappings");
}

Test(value, a_comment_in_json_is_named_and_a_path_is_not_taken_for_one)
{
    expect_refusal("// a job\n{\"a\": 1}", "line 1: JSON has no comments");
    expect_refusal("{\"a\": \"\\\"\",\n \"b\": true // why\n}", "line 2: JSON has no comments");
    expect_refusal("{\n\n/* \"a\": 1, */ \"b\": 2}", "line 3: JSON has no comments");
    const char *paths[] = { "{\"a\": \"s3://b/*\"}", "{a: //host/*}", "{files: /*.tar}", "a: /*.tar" };
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        cr_expect_not_null(parse(paths[i]), "%s", err.message);
}

Test(value, a_no_break_space_is_refused_where_a_blank_would_be)
{
    const char *texts[] = { "a:\n\u00a0\u00a0b: 1\n",  "a:\n  b:\u00a01\n",         "a:\n  -\u00a0b\n",
                            "a: 1\nb: x\u00a0\n",      "a: 1\nb: 2\u202f# c\n",     "a: 1\nb: [x,\u00a0y]\n",
                            "a: 1\nb:\u00a02\nc: 3\n", "{\"a\": 1,\n\"b\":\u00a02}" };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        expect_refusal(texts[i], "no-break space");
        cr_expect(strstr(err.message, "line 2"), "%s", err.message);
    }
    cr_expect_str_eq(fl_value_get(parse("a: 9\u202fAM.png # \u00a0"), "a")->text, "9\u202fAM.png");
    cr_expect_str_eq(fl_value_get(parse("a: \"\u00a0\""), "a")->text, "\u00a0");
}

Test(value, nesting_and_alias_expansion_are_bounded)
{
    char text[2048] = "a0: &a0 [x, x]\n";
    for (int i = 1; i < 40; i++)
        sprintf(text + strlen(text), "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    expect_refusal(text, "more values than the limit");
    memset(text, '[', 100);
    memset(text + 100, ']', 100);
    text[200] = '\0';
    expect_refusal(text, "nested deeper than the limit");
}

Test(value, text_stays_text_in_json)
{
    fl_value *root = fl_value_add(&arena, NULL, NULL, FL_VALUE_MAP);
    fl_value *list = fl_value_add(&arena, root, "1", FL_VALUE_LIST);
    const char *texts[] = {
        "12", "true", "null", "", " a: \"b\" \\ #c ", "\x1b[2J\xff", "caf\xc3\xa9 \xf0\x9f\x90\x88", NULL
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        fl_value_add_text(&arena, list, NULL, texts[i]);
    fl_value_add_int(&arena, root, "n", -5);
    fl_value_add_bool(&arena, root, "b", true);
    fl_value_add(&arena, root, "e", FL_VALUE_LIST);
    char *json;
    cr_assert_eq(fl_value_to_json(&arena, root, &json, &err), FL_OK);
    cr_expect_str_eq(
        json, "{\"1\": [\"12\", \"true\", \"null\", \"\", \" a: \\\"b\\\" \\\\ #c \", \"\\\\x1b[2J\\\\xff\", "
              "\"caf\xc3\xa9 \xf0\x9f\x90\x88\", null], \"n\": -5, \"b\": true, \"e\": []}");
    free(json);
}

Test(value, blanks_around_text_are_kept_in_json)
{
    fl_value *root = fl_value_add(&arena, NULL, NULL, FL_VALUE_MAP);
    fl_value_add_text(&arena, root, " cat", "dog ");
    fl_value_add_text(&arena, root, "cat", " ");
    char *json;
    cr_assert_eq(fl_value_to_json(&arena, root, &json, &err), FL_OK);
    cr_expect_str_eq(json, "{\" cat\": \"dog \", \"cat\": \" \"}");
    free(json);
}

Test(value, feedlines_own_json_may_be_larger_than_a_job)
{
    char *text = memset(fl_arena_new(&arena, FL_MAX_DOCUMENT_BYTES + 1, 1), 'x', FL_MAX_DOCUMENT_BYTES);
    const char *json = fl_arena_printf(&arena, "{\"long\": \"%s\", \"none\": null}", text);
    fl_value *root;
    cr_expect_eq(fl_value_parse(&arena, "job", json, strlen(json), &root, NULL), FL_ERR_JOB);
    cr_assert_eq(fl_value_from_json(&arena, json, &root, NULL), FL_OK);
    cr_expect(strcmp(fl_value_get(root, "long")->text, text) == 0);
    cr_expect_eq(fl_value_get(root, "none")->kind, FL_VALUE_NULL);
}
