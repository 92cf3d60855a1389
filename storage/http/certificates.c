#include "storage/http/certificates.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"

static const char *first_file(void)
{
    static const char *const variables[] = { "AWS_CA_BUNDLE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
                                             "SSL_CERT_FILE" };
    static const char *const bundles[] = { "/etc/ssl/certs/ca-certificates.crt",
                                           "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                           "/etc/ssl/cert.pem" };
    for (size_t i = 0; i < FL_COUNT_OF(variables); i++) {
        const char *path = getenv(variables[i]);
        if (path && *path)
            return path;
    }
    for (size_t i = 0; i < FL_COUNT_OF(bundles); i++)
        if (access(bundles[i], R_OK) == 0)
            return bundles[i];
    return NULL;
}

/* libcurl parses a file once for all connections only if there is no folder, so there is none by default. */
static const char *first_folder(void)
{
    return getenv("SSL_CERT_DIR");
}

static const char *remembered(fl_environment *environment, const char *key, const char *(*find)(void))
{
    const char *path = fl_store_note_find(environment, key);
    if (!path) {
        path = find();
        path = path ? path : "";
        fl_store_note_add(environment, key, path, strlen(path) + 1);
    }
    return *path ? path : NULL;
}

fl_certificates fl_certificates_find(fl_environment *environment)
{
    return (fl_certificates){ remembered(environment, "certificate file", first_file),
                              remembered(environment, "certificate folder", first_folder) };
}
