import contextlib
import socket


@contextlib.contextmanager
def reserved_port():
    """Bound but not listening, so that the system gives it to nobody else meanwhile."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
