"""Every Python that a test or a rehearsal starts imports this first, from PYTHONPATH."""

import atexit
import gc
import os

# torch makes about a million objects as it is imported. Searching them for garbage, during the
# import and again at exit, would take as long as the import itself.
gc.set_threshold(50_000)
atexit.register(gc.freeze)

if os.environ.get("PRETEND_GPU"):
    from tools.pretend_gpu.stand_ins import install

    install()
