"""Each template's entry file builds its job with the real DataflowRunner, offline.

A Flex Template's launcher passes `--template_location`, with which the runner writes the job to a
file and sends nothing. With a `localhost` endpoint it lets that file be a local one.
"""

import base64
import bz2
import fcntl
import json
import os
import re
import socket
import subprocess
import sys
import tomllib
import zlib
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import pytest
from apache_beam.portability.api import beam_runner_api_pb2 as model

from driftmine.transforms.visitor_key import read_key
from support.go_tools import TOOLS
from support.runs import run

pytestmark = pytest.mark.slow

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
IMAGE = "europe-west1-docker.pkg.dev/my-project/driftmine/driftmine:test"
KINDS = ["batch", "streaming"]
SERVICE_FLAGS = [
    "--runner=DataflowRunner",
    "--project=my-project",
    "--region=europe-west1",
    "--job_name=driftmine",
    "--service_account_email=worker@my-project.iam.gserviceaccount.com",
    '--labels={"goog-dataflow-provided-template-type":"flex"}',
    f"--sdk_container_image={IMAGE}",
    "--no_auth",
]


class Built(NamedTuple):
    job: dict
    graph: model.Components
    folder: Path


@pytest.fixture(scope="module")
def python():
    """An environment with `[gcp]`, kept apart because that slows every import of Beam."""
    folder = TOOLS / "dataflow"
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    beam = f"apache-beam=={version('apache-beam')}"
    wanted = repr([beam, str(ROOT), project["dependencies"], project["optional-dependencies"]])
    TOOLS.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        done = folder / "installed"
        if not done.exists() or done.read_text() != wanted:
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            install = [folder / "bin/pip", "install", "-q", "--no-compile", beam]
            subprocess.run([*install, "-e", f"{ROOT}[gcp,kafka,pubsub]"], check=True)
            done.write_text(wanted)
    return folder / "bin/python"


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "access.log"
    run("generate", "log", "--lines=500", "--to", path)
    return path


@pytest.fixture(scope="module")
def launch(python):
    with socket.create_server(("127.0.0.1", 0)) as unanswered:
        endpoint = f"http://localhost:{unanswered.getsockname()[1]}"
        offline = {"NO_GCE_CHECK": "true", "STORAGE_EMULATOR_HOST": endpoint}
        # Installed without bytecode, Google's libraries are slow to import until they have some.
        variables = os.environ | offline | {"PYTHONDONTWRITEBYTECODE": ""}

        def launched(kind, *parameters, local_files=True):
            entry = ROOT / "templates" / "dataflow" / kind / "main.py"
            flags = SERVICE_FLAGS + [f"--dataflow_endpoint={endpoint}"] * local_files
            subprocess.run(
                [python, HERE / "without_network.py", entry, *flags, *parameters],
                env=variables,
                check=True,
            )

        yield launched


@pytest.fixture(scope="module")
def build(launch, log, tmp_path_factory):
    @cache
    def built(kind, attempt=0):
        folder = tmp_path_factory.mktemp(kind)
        (staging := folder / "staging").mkdir()
        launch(
            kind,
            *(f"--inputs={log}", f"--output={folder}/out", "--save_main_session"),
            *(f"--{name}_location={staging}" for name in ("staging", "temp")),
            f"--template_location={staging}/job.json",
        )
        graph = model.Pipeline.FromString((staging / "pipeline.pb").read_bytes())
        return Built(json.loads((staging / "job.json").read_text()), graph.components, folder)

    return built


def steps(graph):
    return [step for step in graph.transforms.values() if not step.subtransforms]


def coder(graph, identity):
    found = graph.coders[identity]
    parts = [coder(graph, part) for part in found.component_coder_ids]
    return found.spec.urn, found.spec.payload, parts


def shape(graph):
    """What Dataflow compares in an update: each step's name, and the coders of data and state."""
    found = {}
    for step in steps(graph):
        coders = {tag: graph.pcollections[each].coder_id for tag, each in step.outputs.items()}
        if step.spec.urn == "beam:transform:pardo:v1":
            payload = model.ParDoPayload.FromString(step.spec.payload)
            for name, state in payload.state_specs.items():
                for field, value in getattr(state, state.WhichOneof("spec")).ListFields():
                    if field.name.endswith("coder_id"):
                        coders[f"state {name} {field.name}"] = value
            for name, timer in payload.timer_family_specs.items():
                coders[f"timer {name}"] = timer.timer_family_coder_id
        found[step.unique_name] = {name: coder(graph, each) for name, each in coders.items()}
    return found


def unpacked(data):
    """The bytes, and all that Beam has compressed and encoded within them."""
    yield data
    for text in re.findall(rb"(?:QlpoO|eN)[A-Za-z0-9+/]{20,}", data):
        packed = base64.b64decode(text + b"A" * (-len(text) % 4))
        for decompressor in (bz2.BZ2Decompressor(), zlib.decompressobj()):
            with suppress(OSError, zlib.error):
                yield from unpacked(decompressor.decompress(packed))


@pytest.mark.parametrize("kind", KINDS)
def test_the_job_is_of_its_kind_and_runs_in_the_image_alone(build, kind):
    job, graph, _ = build(kind)
    assert job["type"] == f"JOB_TYPE_{kind.upper()}"
    # Another environment would be a transform in Java, which needs an image of its own.
    (environment,) = graph.environments.values()
    assert model.DockerPayload.FromString(environment.payload).container_image == IMAGE
    unbounded = [c.is_bounded == model.IsBounded.UNBOUNDED for c in graph.pcollections.values()]
    assert any(unbounded) == (kind == "streaming")


@pytest.mark.parametrize("kind", KINDS)
def test_labels_and_coders_are_unique_and_the_same_in_every_build(build, kind):
    first, second = build(kind).graph, build(kind, attempt=1).graph
    names = [step.unique_name for step in first.transforms.values()]
    assert len(names) == len(set(names))
    assert any(name.startswith("state ") for coders in shape(first).values() for name in coders)
    assert shape(first) == shape(second)


@pytest.mark.parametrize("kind", KINDS)
def test_no_label_holds_a_line_number_or_an_address(build, kind):
    """Either would change with the next release, and an update would be refused."""
    names = [step.unique_name for step in steps(build(kind).graph)]
    # Beam's own Create has one, and only a batch job, which is never updated, uses it.
    ours = [name for name in names if not name.startswith("Tasks/")]
    assert [name for name in ours if re.search(r"<lambda|\.py:\d|0x[0-9a-f]{6}", name)] == []


@pytest.mark.parametrize("kind", KINDS)
def test_the_commit_is_a_step_that_waits_for_every_staged_file(build, kind):
    _, graph, folder = build(kind)
    producers = {output: step for step in steps(graph) for output in step.outputs.values()}
    before, waiting = set(), [step for step in steps(graph) if step.unique_name == "Commit"]
    assert len(waiting) == 1
    while waiting:
        step = waiting.pop()
        if step.unique_name not in before:
            before.add(step.unique_name)
            waiting += [producers[each] for each in step.inputs.values()]
    staging = {step.unique_name for step in steps(graph) if step.unique_name.startswith("Stage ")}
    assert {"Stage sessions", "Stage patterns", "Stage miners models"} <= staging <= before
    assert not list((folder / "out").rglob("sessions/*.avro"))


@pytest.mark.parametrize("kind", KINDS)
def test_the_job_holds_the_keys_path_and_not_its_secret(build, kind):
    folder = build(kind).folder
    key = folder / "out.key"
    sent = [part for path in (folder / "staging").iterdir() for part in unpacked(path.read_bytes())]
    assert any(bytes(key) in part for part in sent)
    for secret in (key.read_bytes().strip(), read_key(str(key))):
        assert not any(secret in part for part in sent)


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        ("batch", ["--command=patterns", "--incremental=true"]),
        ("streaming", ["--command=clusters", "--features=x", "--time=at"]),
    ],
)
def test_the_other_jobs_pass_the_checks_for_the_real_service(
    launch, log, tmp_path, kind, parameters
):
    """`--dry_run` returns before the runner makes any client."""
    source = log if kind == "batch" else "pubsub://projects/my-project/subscriptions/readings"
    places = [f"--inputs={source}", f"--output={tmp_path}/out", "--temp_location=gs://my-work/temp"]
    launch(kind, *parameters, *places, "--dry_run=true", local_files=False)
