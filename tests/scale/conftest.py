import logging

import pytest


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Two worker processes on loopback. One that is killed is started again."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        local_directory=tmp_path_factory.mktemp("workers"),
        host="127.0.0.1",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    ) as started:
        yield started
