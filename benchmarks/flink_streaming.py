"""Throughput and delay of a streaming job on Flink, fed from Kafka, all on this machine.

Usage: PYTHONPATH=tests python -m benchmarks.flink_streaming [CHECKPOINT_SECONDS]
"""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from cluster.servers.flink_cluster import flink
from cluster.servers.kafka_broker import kafka
from cluster.topics import produce
from driftmine.algorithms.synthetic.logs import generate_log
from support.live import running

WARM_UP, TRICKLE, PROBES, BURST = 60_000, 2_000, 7, 1_000_000


def main(checkpoint_seconds: int = 10) -> None:
    lines = b"".join(generate_log(WARM_UP + TRICKLE * PROBES + BURST)).splitlines()
    with (
        tempfile.TemporaryDirectory() as name,
        flink((folder := Path(name)) / "flink") as cluster,
        kafka(folder / "kafka") as broker,
    ):
        broker.create_topic("log", partitions=2)
        topic, sent = f"kafka://{broker.address}/log", 0
        flags = [*cluster.streaming_flags(), "--shards=2", "--max_bundle_time_millis=100"]
        flags += [f"--checkpointing_interval={1_000 * checkpoint_seconds}"]
        with running("clickstream", topic, *flags, output=folder / "out") as wait_until:

            def seconds_to_commit(count: int) -> float:
                nonlocal sent
                began = time.monotonic()
                produce(topic, lines[sent : sent + count])
                sent += count
                wait_until(lambda summary: summary["lines"] == sent and not summary["backlog"])
                return time.monotonic() - began

            seconds_to_commit(WARM_UP)
            delays = [seconds_to_commit(TRICKLE) for _ in range(PROBES)]
            rate = BURST / seconds_to_commit(BURST)
        cluster.cancel_all()
    print(f"From sending {TRICKLE:,} lines to the commit of what they release: ", end="")
    print(f"median {median(delays):.1f} s, longest {max(delays):.1f} s")
    print(f"A burst of {BURST:,} lines, sending included: {rate:,.0f} lines/s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
