"""Runs a command, and prints the CPU seconds of all that it started: `python -m benchmarks.reaper`.

ssh's master connections leave their parent, so an ordinary wait would miss them.
"""

import resource
import subprocess
import sys

from statebook.execution.processes import adopt_orphans, kill_descendants

if __name__ == "__main__":
    adopt_orphans()
    status = subprocess.call(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=sys.stderr)
    kill_descendants()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(used.ru_utime + used.ru_stime)
    sys.exit(status)
