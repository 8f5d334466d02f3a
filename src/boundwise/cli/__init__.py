"""The ``boundwise`` command. Its modules import nothing heavy until a subcommand runs."""

from boundwise.cli.app import main, run

__all__ = ["main", "run"]
