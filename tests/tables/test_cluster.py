"""A real cluster of worker processes, one of which dies."""

import os

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_allclose

import boundwise as bw
from boundwise.cli import run

RNG = np.random.default_rng(7)
FRAME = pd.DataFrame({"g": RNG.integers(0, 5, 400), "x": RNG.normal(1, 1, 400)})
OPTIONS = {"value": "x", "within": bw.AtLeast(0)}


@pytest.fixture(scope="module")
def client():
    with Client(
        n_workers=2, threads_per_worker=1, dashboard_address=None, set_as_default=False
    ) as client:
        yield client


def test_rows_and_groups_survive_the_loss_of_a_worker(client, tmp_path):
    def die_once(part, partition_info=None):
        if partition_info["number"] == 17 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return part

    frame = dd.from_pandas(FRAME, npartitions=20).map_partitions(die_once, meta=FRAME[:0])
    jobs = [OPTIONS | {"se": 1.0}, OPTIONS | {"group": "g"}]
    results = client.gather(client.compute([bw.tables.estimate(frame, **job) for job in jobs]))
    assert (tmp_path / "died").exists()
    for job, result in zip(jobs, results, strict=True):
        assert_allclose(result, bw.tables.estimate(FRAME, **job), rtol=1e-12)


@pytest.mark.usefixtures("small_blocks")
def test_the_command_gives_the_same_bytes_on_a_scheduler(client, tmp_path, capsys):
    FRAME[:100].to_csv(tmp_path / "a.csv", index=False)
    command = ["estimate", str(tmp_path / "a.csv"), "--value", "x", "--at-least", "0", "--se"]
    scheduler = ["--scheduler", client.scheduler.address]
    assert run([*command, "1"]) == 0
    alone = capsys.readouterr().out
    client.get_task_stream()
    assert run([*command, "1", *scheduler]) == 0
    assert capsys.readouterr().out == alone
    assert len(client.get_task_stream()) > 16

    assert run([*command, "g", *scheduler]) == 1
    assert f"a.csv, line {FRAME.g.argmin() + 2}" in capsys.readouterr().err
