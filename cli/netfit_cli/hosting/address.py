"""The address that a process listens on."""

import errno
import socket

from netfit_cli.exits import fail


def free_port(host: str, port: int) -> int:
    """Check that `port` can be listened on, and choose one if it is 0."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
            return int(probe.getsockname()[1])
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            fail(f"Port {port} is already in use. Stop what uses it, or choose another --port.")
        fail(f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and --port.")


def local_authority(host: str, port: int) -> str:
    """The `host:port` at which this machine reaches a process that listens on `host`."""
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
