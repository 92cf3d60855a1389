/* The parsers of what servers send, of AWS's files, and of URLs. None makes a request. */
#pragma once

#include <stddef.h>

void fuzz_bucket_listing(const char *text, size_t size);
void fuzz_hub_listing(const char *text, size_t size);
void fuzz_aws_file(const char *text, size_t size);
void fuzz_url(const char *text, size_t size);
