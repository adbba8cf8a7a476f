"""Does the same round of calls, mappings, threads and children again and again."""

import mmap
import os
import subprocess
import sys
import tempfile
import threading

for _ in range(int(sys.argv[1])):
    with tempfile.TemporaryFile() as file:
        file.write(os.urandom(100_000))
        file.flush()
        with mmap.mmap(file.fileno(), 0) as mapped:
            mapped[0] = mapped[-1]
    thread = threading.Thread(target=lambda: [os.stat("/") for _ in range(1000)])
    thread.start()
    subprocess.run(["true"], check=True)
    thread.join()
