/* Runs each test in a process of its own, as Criterion does. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/tsan/criterion/criterion.h"

enum {
    EXIT_SKIPPED = 77,
    TIMEOUT_SECONDS = 300
};

static test_entry *entries;
static const test_entry *fixtures;
static bool has_failed;

void test_register(test_entry *entry)
{
    entry->next = entries;
    entries = entry;
}

static _Noreturn void finish(int status)
{
    if (fixtures && fixtures->fini)
        fixtures->fini();
    exit(status);
}

void test_fail(bool is_fatal, const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
    has_failed = true;
    if (is_fatal)
        finish(EXIT_FAILURE);
}

void test_skip(void)
{
    finish(EXIT_SKIPPED);
}

static _Noreturn void run(const test_entry *test)
{
    alarm(TIMEOUT_SECONDS);
    fixtures = entries;
    while (fixtures && (fixtures->run || strcmp(fixtures->suite, test->suite) != 0))
        fixtures = fixtures->next;
    if (fixtures && fixtures->init)
        fixtures->init();
    test->run();
    finish(has_failed ? EXIT_FAILURE : EXIT_SUCCESS);
}

int main(void)
{
    int passed = 0, failed = 0, skipped = 0;
    for (const test_entry *test = entries; test; test = test->next) {
        if (!test->run)
            continue;
        pid_t child = fork();
        if (child == 0)
            run(test);
        int status = -1;
        waitpid(child, &status, 0);
        bool was_skipped = WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SKIPPED;
        if (status != 0)
            fprintf(stderr, "[%s] %s::%s\n", was_skipped ? "SKIP" : "FAIL", test->suite, test->name);
        ++*(status == 0 ? &passed : was_skipped ? &skipped : &failed);
    }
    printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
    return failed > 0 || passed == 0;
}
