"""`unrain ARGS...` that is killed with SIGKILL at an exact point: python dying.py EVENT PATTERN ARGS...

It dies just before the first audit event EVENT (os.rename, os.remove, subprocess.Popen...) whose arguments match
PATTERN, once the file `armed` exists in its working folder.
"""

import os
import re
import signal
import sys
from pathlib import Path

from unrain.cli import main

event, pattern = sys.argv.pop(1), re.compile(sys.argv.pop(1))


def die(name, arguments):
    if name == event and pattern.search(repr(arguments)) and Path("armed").exists():
        os.kill(os.getpid(), signal.SIGKILL)


sys.addaudithook(die)
main()
