"""The `greyfit` command."""

import signal
import sys

from . import _native


def main() -> int:
    """Run the command with this process's arguments, and return its exit code."""
    # Python's own handler would hold Ctrl-C back until the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["greyfit", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
