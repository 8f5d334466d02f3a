"""Run the `main` of every benchmark module, or of those named: `make bench ONLY=scalar`."""

import importlib
import os
import pkgutil
import sys
import warnings
from pathlib import Path

# Rivals get one core too. This must precede the import of NumPy.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
warnings.simplefilter("ignore")

found = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
for name in sys.argv[1:] or [name for name in found if name != "__main__"]:
    module = importlib.import_module(f"benchmarks.{name}")
    if hasattr(module, "main"):
        print(module.__doc__.splitlines()[0])
        module.main()
