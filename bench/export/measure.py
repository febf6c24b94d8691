"""Runs a command and prints what it cost.

Linux counts the size of the process that forks into the peak of the one it starts, so a small one does it.
"""

import json
import os
import sys
import time

started = time.monotonic_ns()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
cost = {
    "cpu": int((usage.ru_utime + usage.ru_stime) * 1e9),
    "wall": time.monotonic_ns() - started,
    "peakRss": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
}
print(json.dumps(cost))
sys.exit(os.waitstatus_to_exitcode(status))
