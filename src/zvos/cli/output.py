"""What commands print."""

import io
import sys


def write_utf8() -> None:
    """Redirected output has the locale's encoding on Windows, which lacks most letters that a name may hold."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
