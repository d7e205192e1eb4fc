"""The timer. It imports only the standard library, so that adelie's environment can use it."""

import os
import subprocess
import sys
import time


def measure_times(function, repeats=3, clock=time.process_time):
    """Return the seconds of each of `repeats` calls, and the last result."""
    times = []
    for _ in range(repeats):
        start = clock()
        result = function()
        times.append(clock() - start)
    return times, result


def get_child_cpu_time():
    return os.times().children_user + os.times().children_system


def measure_process_times(*arguments, repeats=1, clock=time.perf_counter):
    """Return the seconds of each run of Python with `arguments`, and the last standard output."""
    command = [sys.executable, *map(str, arguments)]
    options = {"check": True, "capture_output": True, "text": True}
    return measure_times(lambda: subprocess.run(command, **options).stdout, repeats, clock)
