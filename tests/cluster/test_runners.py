"""The jobs on Flink and Prism, with separate worker processes, give the local results."""

import os
import signal
import subprocess
import sys

import pytest

from cluster.servers.processes import wait_for
from cluster.topics import produce
from support.live import deliver, running
from support.runs import assert_same_results, mine, run

pytestmark = pytest.mark.slow


def test_a_template_launcher_exits_and_the_flink_job_still_commits(
    flink_cluster, nasa, nasa_locally, site
):
    output = site / "flink-batch"
    parameters = [f"--inputs={nasa}", f"--output={output}", "--command=clickstream", "--shards=4"]
    parameters += [f"--visitor_key={site}/visitors.key", "--finalize=true"]
    launcher = [sys.executable, "-m", "driftmine.pipelines.launcher"]
    subprocess.run([*launcher, *parameters, *flink_cluster.flags()], check=True)
    assert not (output / "summary.json").exists()
    wait_for(lambda: len(flink_cluster.worker_pids()) >= 2, "two workers")
    wait_for((output / "report.html").exists, "the commit")
    assert_same_results(output, nasa_locally)


def test_flink_streams_from_kafka_and_loses_or_doubles_nothing_when_a_worker_dies(
    flink_cluster, kafka_broker, nasa_in_disorder, nasa_locally, site
):
    kafka_broker.create_topic("nasa", partitions=3)
    topic, output = f"kafka://{kafka_broker.address}/nasa", site / "flink-stream"
    flags = [*flink_cluster.streaming_flags(), "--shards", "2", "--max_bundle_time_millis=200"]
    # Flink keeps the workers of a finished job for a while.
    earlier_workers = set(flink_cluster.worker_pids())
    with running("clickstream", topic, *flags, output=output) as wait_until:
        produce(topic, nasa_in_disorder[:70_000])
        wait_until(lambda summary: summary["tables"]["sessions"] > 2_000)
        job = flink_cluster.running_job()
        flink_cluster.wait_for_checkpoint(job)

        spools = set(output.glob("_state/*.spool"))
        produce(topic, nasa_in_disorder[70_000:140_000])
        wait_for(lambda: set(output.glob("_state/*.spool")) - spools, "a round under way")
        os.kill(min(set(flink_cluster.worker_pids()) - earlier_workers), signal.SIGKILL)
        # Flink misses a worker only when it has work for it.
        produce(topic, nasa_in_disorder[140_000:])
        wait_for(lambda: flink_cluster.checkpoints(job)["restored"], "a restore")
        wait_until(lambda summary: summary["lines"] == 200_000)
        run("drain", output)
        flink_cluster.stop(job, drain=True)
        assert wait_until.job.wait(120) == 0
    assert_same_results(output, nasa_locally)


def test_prism_gives_the_local_tables_in_batch(prism_runner, nasa, nasa_locally, site):
    output = mine(
        "clickstream", nasa, *prism_runner.flags(), "--shards", "3", output=site / "prism"
    )
    assert_same_results(output, nasa_locally)


def test_a_runners_own_drain_flushes_a_watched_folder_on_prism(
    prism_runner, shifting_lines, shifting_locally, site, tmp_path
):
    output, lines = site / "prism-stream", [line + b"\n" for line in shifting_lines]
    with running(
        "clickstream", tmp_path, *prism_runner.flags(), "--shards=2", output=output
    ) as wait_until:
        for start in range(0, len(lines), 80_000):
            deliver(tmp_path / "access.log", lines[start : start + 80_000])
            summary = wait_until(lambda summary, start=start: summary["lines"] == start + 80_000)
        assert summary["pending"]
        # Ends the source and nothing else, which is what Dataflow's drain does.
        (output / "_state" / "drained").touch()
        assert wait_until.job.wait(120) == 0
    assert_same_results(output, shifting_locally)


def test_an_error_in_a_worker_comes_back_as_a_plain_message(flink_cluster, tmp_path, capsys):
    (tmp_path / "baskets.txt").write_text(
        "".join(f"{' '.join(f'i{i}' for i in range(24) if i != n)}\n" for n in range(24))
    )
    flags = [*flink_cluster.flags(), "--max-patterns", "1000"]
    mine("patterns", tmp_path / "baskets.txt", *flags, output=tmp_path / "out", code=1)
    error = capsys.readouterr().err.splitlines()[-1]
    assert error.startswith("driftmine patterns: stream all")
    assert "support" in error
