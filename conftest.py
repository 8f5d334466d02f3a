"""Settings for every test and documented example."""

import os

from hypothesis.internal.conjecture import providers

os.environ["MPLBACKEND"] = "agg"
# The workers already fill the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Hypothesis mixes in constants from whichever of our modules a worker happens to have loaded, so
# that even seeded examples would differ from run to run.
providers.is_local_module_file = lambda path: False
