"""With this folder on PYTHONPATH, a process's wall clock is off by the seconds in the file at CLOCK_OFFSET."""

import mmap
import os
import time
from pathlib import Path

with Path(os.environ["CLOCK_OFFSET"]).open("rb") as file:
    _offset = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)).cast("q")
_real = time.time_ns

time.time_ns = lambda: _real() + _offset[0] * 10**9
time.time = lambda: time.time_ns() / 10**9
