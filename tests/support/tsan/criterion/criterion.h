/*
 * The part of Criterion that the tests use, for ThreadSanitizer builds only. Criterion maps memory at
 * addresses that ThreadSanitizer reserves, and cannot start under it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* A test, or with no `run` its suite's fixtures. */
typedef struct test_entry {
    const char *suite, *name;
    void (*run)(void), (*init)(void), (*fini)(void);
    struct test_entry *next;
} test_entry;

void test_register(test_entry *entry);
void test_fail(bool is_fatal, const char *file, int line, const char *condition);
_Noreturn void test_skip(void);

#define TEST_ENTRY(symbol, ...)                                                                              \
    __attribute__((constructor)) static void symbol(void)                                                    \
    {                                                                                                        \
        static test_entry entry = { __VA_ARGS__ };                                                           \
        test_register(&entry);                                                                               \
    }

#define TestSuite(suite, ...) TEST_ENTRY(suite##_register, #suite, __VA_ARGS__) extern int suite##_end
#define Test(suite, name)                                                                                    \
    static void suite##_##name(void);                                                                        \
    TEST_ENTRY(suite##_##name##_register, #suite, #name, suite##_##name)                                     \
    static void suite##_##name(void)

/* Keeps the variables that only a message names in use. */
static inline void test_ignore(int unused, ...)
{
}

#define TEST_CHECK(is_fatal, condition, ...)                                                                 \
    ((condition) ? (void)0                                                                                   \
                 : (test_ignore(0, ##__VA_ARGS__), test_fail(is_fatal, __FILE__, __LINE__, #condition)))

#define cr_assert(condition, ...) TEST_CHECK(true, condition, ##__VA_ARGS__)
#define cr_assert_fail(...) cr_assert(false, ##__VA_ARGS__)
#define cr_assert_not(condition, ...) cr_assert(!(condition), ##__VA_ARGS__)
#define cr_assert_eq(a, b, ...) cr_assert((a) == (b), ##__VA_ARGS__)
#define cr_assert_neq(a, b, ...) cr_assert((a) != (b), ##__VA_ARGS__)
#define cr_assert_null(a, ...) cr_assert((a) == NULL, ##__VA_ARGS__)
#define cr_assert_not_null(a, ...) cr_assert((a) != NULL, ##__VA_ARGS__)
#define cr_assert_str_eq(a, b, ...) cr_assert(strcmp(a, b) == 0, ##__VA_ARGS__)
#define cr_assert_arr_eq(a, b, size, ...) cr_assert(memcmp(a, b, size) == 0, ##__VA_ARGS__)
#define cr_expect(condition, ...) TEST_CHECK(false, condition, ##__VA_ARGS__)
#define cr_expect_not(condition, ...) cr_expect(!(condition), ##__VA_ARGS__)
#define cr_expect_eq(a, b, ...) cr_expect((a) == (b), ##__VA_ARGS__)
#define cr_expect_neq(a, b, ...) cr_expect((a) != (b), ##__VA_ARGS__)
#define cr_expect_lt(a, b, ...) cr_expect((a) < (b), ##__VA_ARGS__)
#define cr_expect_leq(a, b, ...) cr_expect((a) <= (b), ##__VA_ARGS__)
#define cr_expect_null(a, ...) cr_expect((a) == NULL, ##__VA_ARGS__)
#define cr_expect_not_null(a, ...) cr_expect((a) != NULL, ##__VA_ARGS__)
#define cr_expect_str_eq(a, b, ...) cr_expect(strcmp(a, b) == 0, ##__VA_ARGS__)
#define cr_expect_arr_eq(a, b, size, ...) cr_expect(memcmp(a, b, size) == 0, ##__VA_ARGS__)
#define cr_skip_test(...) test_skip()
