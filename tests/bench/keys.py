"""The certificate and cipher that every system uses in the TLS workloads."""

from __future__ import annotations

import subprocess
from pathlib import Path

# gRPC has no setting for the suites of TLS 1.3, so they are set for OpenSSL as a whole.
OPENSSL_CONFIG = """\
openssl_conf = main
[main]
ssl_conf = ssl
[ssl]
system_default = defaults
[defaults]
Ciphersuites = TLS_AES_128_GCM_SHA256
"""


def make_keys(folder: Path) -> dict[str, str]:
    """Writes a self-signed certificate for 127.0.0.1, and gives the environment that names it and the cipher."""
    certificate, key, config = (str(folder / name) for name in ("certificate.pem", "key.pem", "openssl.cnf"))
    command = "openssl req -x509 -days 1 -nodes -newkey rsa:2048 -subj /CN=bench -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    Path(config).write_text(OPENSSL_CONFIG)
    return {"KRPC_BENCH_CERTIFICATE": certificate, "KRPC_BENCH_KEY": key, "OPENSSL_CONF": config}
