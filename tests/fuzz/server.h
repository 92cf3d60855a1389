/* Targets that run the cache server's code in this process, with its files in the current folder. */
#pragma once

#include <stddef.h>

/* Steps of a client's number, a 16-bit length and that many bytes to send. With a length of 0 it hangs up. */
void fuzz_protocol(const char *steps, size_t size);

/* A 16-bit length to cut a true spill file to, and then the bits to flip in it. */
void fuzz_spill(const char *damage, size_t size);
