/* libcurl and OpenSSL, which are loaded at the first use of a URL. */
#pragma once

#include <curl/curl.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>

#include "base/late_library.h"

/* It checks types through macros of the functions' own names. */
#undef curl_easy_getinfo
#undef curl_easy_setopt
#undef curl_multi_setopt

/* clang-format off */
#define FL_HTTP_FUNCTIONS(X)                                                                                 \
    X(curl_global_init) X(curl_easy_init) X(curl_easy_setopt) X(curl_easy_getinfo) X(curl_easy_cleanup)      \
    X(curl_easy_strerror) X(curl_slist_append) X(curl_slist_free_all) X(curl_multi_init)                     \
    X(curl_multi_setopt) X(curl_multi_add_handle) X(curl_multi_remove_handle) X(curl_multi_socket_action)    \
    X(curl_multi_info_read) X(curl_multi_cleanup)                                                            \
    X(OPENSSL_init_crypto) X(HMAC) X(EVP_sha256) X(EVP_MD_CTX_new) X(EVP_MD_CTX_free) X(EVP_DigestInit_ex)   \
    X(EVP_DigestUpdate) X(EVP_DigestFinal_ex) X(EVP_DigestSignInit) X(EVP_DigestSign) X(EVP_EncodeBlock)     \
    X(EVP_PKEY_free) X(BIO_new_mem_buf) X(BIO_free) X(PEM_read_bio_PrivateKey)
/* clang-format on */

typedef struct fl_http_libraries {
    FL_HTTP_FUNCTIONS(FL_LATE_POINTER)
} fl_http_libraries;

/* Set once fl_http_load() has succeeded. */
extern const fl_http_libraries *fl_lib;

FL_NODISCARD fl_status fl_http_load(fl_error *err);

/* Around calls of OpenSSL. A fork waits for them, since its child would find OpenSSL's locks taken for ever.
 */
void fl_hold_forks(void);
void fl_allow_forks(void);
