"""A certificate for 127.0.0.1, which signs itself."""

import ssl
import subprocess


def self_signed(folder, name="IP:127.0.0.1"):
    """A server's context, and the file that a client must trust."""
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    subprocess.run(
        [*request.split(), f"subjectAltName={name}", "-out", certificate, "-keyout", key],
        capture_output=True,
        check=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, certificate
