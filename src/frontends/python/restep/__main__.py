"""The `restep` command of the wheel, which hands over to the real one."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and a program inherits that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    program = Path(__file__).parent / "native/bin/restep"
    os.execv(program, [str(program), *sys.argv[1:]])


if __name__ == "__main__":
    main()
