"""Settings for every test and documented example."""

import os

os.environ["MPLBACKEND"] = "agg"
# The workers already fill the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
