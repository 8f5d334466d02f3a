"""The subcommands, and how every failure becomes one message and an exit status."""

import functools
import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal, NoReturn

from cyclopts import App, CycloptsError, Parameter

from boundwise.cli.borrow import borrow
from boundwise.cli.estimate import estimate
from boundwise.cli.messages import tell
from boundwise.cli.ordered import ordered
from boundwise.cli.predict import predict
from boundwise.cli.regress import regress
from boundwise.cli.risk import risk

_DASK = "'dask[dataframe,distributed]'"
_OPTIONAL = {"matplotlib": "matplotlib", "dask": _DASK, "distributed": _DASK}


def _version() -> str:
    from importlib.metadata import version

    return version("boundwise")


app = App(
    name="boundwise",
    help="Estimates, intervals and predictions for a quantity that obeys a known constraint.",
    version=_version,
    default_parameter=Parameter(negative=()),
)
for subcommand in estimate, predict, ordered, regress, risk, borrow:
    app.command(subcommand)


@app.command
def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a script that completes the subcommands and options.

    For example, in ~/.bashrc:

        eval "$(boundwise completion bash)"
    """
    print(app.generate_completion(shell=shell))


def main() -> NoReturn:
    """Run the command as a process."""
    # As an exception, the signal lets a half-written file be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Loading Numba makes many objects that never become garbage. Searching them, now and at exit,
    # would take a quarter of a small job's time, and BLAS's idle threads would spin beside it.
    gc.set_threshold(1_000_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run the command in this process, and return its exit status."""
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
            _call(command, *bound.args, **bound.kwargs)
        sys.stdout.flush()
    except CycloptsError as error:
        tell(f"error: {error} See --help.")
        return 2
    except KeyboardInterrupt:
        tell("interrupted")
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader has seen enough. Python must not try to flush to it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except ModuleNotFoundError as error:
        if (package := _OPTIONAL.get((error.name or "").partition(".")[0])) is None:
            raise
        tell(f"error: this needs {error.name}. Run: pip install {package}")
        return 1
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        tell(f"error: {where}{error.strerror or error}")
        return 1
    except ValueError as error:
        tell(f"error: {error}")
        return 1
    return 0


def _call(command: Callable[..., object], /, *args: Any, **kwargs: Any) -> None:
    if command.__module__ == __name__ or not command.__module__.startswith("boundwise."):
        command(*args, **kwargs)  # help and the like, which need not wait for Numba to load
        return
    from boundwise._numerics.engine.compiler import on_compile

    announce = functools.cache(lambda: tell("compiling for this machine; later runs reuse it"))
    on_compile.append(announce)
    try:
        command(*args, **kwargs)
    finally:
        on_compile.remove(announce)
