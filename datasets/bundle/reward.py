"""branchflip's reward for verl (compute_score, compute_score_batch) and TRL (branchflip_reward).

Answers go to a scorer that this file starts for the dataset, unless a setting says otherwise.
A failure is retried and then raised as ScoringError; it never becomes a score.
Run this file to check the scorer before training. It needs only the standard library.
The Python package branchflip has the same file, as branchflip.reward.

Settings come from verl's reward_kwargs, or else from the environment, as BRANCHFLIP_URL and so on:

  dataset        the dataset's directory (default: the one that holds this file)
  url            one or more `branchflip reward serve` URLs, separated by commas
  token_file     a file with their bearer token (or put the token in BRANCHFLIP_TOKEN)
  ray            1 to score on every node of the Ray cluster; each needs the dataset and this file at the same path
  preset         aimed, strict or classic (default: the one that each question was made with)
  binary         the local scorer (default: the dataset's bin/branchflip, else the Python package's, else PATH's)
  serve_args     more flags for it, such as "--jobs 8"
  retry_seconds  how long to retry (default 120)
"""

# verl runs this file without adding it to sys.modules, which rules out dataclasses and pickling by name.
import functools
import hashlib
import http.client
import importlib.metadata
import importlib.util
import itertools
import json
import logging
import os
import random
import secrets
import shlex
import shutil
import subprocess
import sys
import threading
import time
import urllib.parse
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
STATUSES = ("inverted", "reached", "missed", "copied", "malformed")
CHUNK_ITEMS, CHUNK_BYTES = 256, 16 << 20
CONNECT_SECONDS, REQUEST_SECONDS = 10, 600
AVOID_SECONDS = 10  # how long a scorer that failed is passed over

Result = dict[str, Any]
Completion = str | Sequence[Mapping[str, Any]]
log = logging.getLogger("branchflip")
jitter = random.SystemRandom()  # leaves the trainer's seeded generator alone


class ScoringError(RuntimeError):
    """An answer could not be scored."""


class Unavailable(ScoringError):
    """A failure that may pass, or that another scorer may not have."""

    wait = 0.0


class Settings(NamedTuple):
    url: str
    token_file: str
    ray: str
    preset: str
    binary: str
    serve_args: str
    retry_seconds: str
    dataset: str = ""

    @property
    def directory(self) -> Path:
        return Path(self.dataset or HERE)


def read_settings(given: Mapping[str, Any]) -> Settings:
    read = Settings(*(str(given.get(k) or os.environ.get("BRANCHFLIP_" + k.upper(), "")) for k in Settings._fields))
    return read._replace(dataset=os.path.abspath(read.dataset)) if read.dataset else read


def default_binary(dataset: Path) -> str:
    """The package's binary is found by its record, since a trainer's virtual environment may not be on PATH."""
    installed = (file for wheel in importlib.metadata.distributions(name="branchflip") for file in wheel.files or ())
    places = [dataset / "bin" / "branchflip", *(file.locate() for file in installed if file.match("bin/branchflip"))]
    return next((str(place) for place in places if os.path.exists(place)), "branchflip")


class Endpoint:
    """One scorer."""

    name = ""
    avoid_until = 0.0

    def post(self, body: bytes) -> bytes:
        raise NotImplementedError

    def release(self) -> None:
        """Close this process's connections to it."""


class Remote(Endpoint):
    """A scorer at a URL, with a connection kept open for each concurrent caller."""

    def __init__(self, url: str, token: str) -> None:
        self.name, self.url = url, urllib.parse.urlsplit(url)
        if self.url.scheme not in ("http", "https") or not self.url.hostname:
            raise ScoringError(f"{url!r} is not a scorer's URL: write it as http://HOST:PORT")
        if not (token.isascii() and token.isprintable()):
            raise ScoringError("the bearer token must be one line of ASCII")
        self.path = self.url.path.rstrip("/").removesuffix("/v1/score") + "/v1/score"
        self.headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self.idle: list[http.client.HTTPConnection] = []

    def post(self, body: bytes) -> bytes:
        try:
            connection = self.idle.pop()
        except IndexError:
            kind = http.client.HTTPSConnection if self.url.scheme == "https" else http.client.HTTPConnection
            connection = kind(self.url.netloc, timeout=CONNECT_SECONDS)
        reused = connection.sock is not None
        try:
            if not reused:
                connection.connect()
                connection.sock.settimeout(REQUEST_SECONDS)
            connection.request("POST", self.path, body, self.headers)
            response = connection.getresponse()
            data = response.read()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            if reused and isinstance(error, ConnectionError):  # servers close idle connections
                return self.post(body)
            raise Unavailable(f"{self.name}: {error!r}") from error
        self.idle.append(connection)
        if response.status == 200:
            return data
        message = f"{self.name}: status {response.status}: {data[:500].decode(errors='replace').strip()}"
        if response.status < 500 and response.status not in (408, 429):
            raise ScoringError(message)
        busy, after = Unavailable(message), response.getheader("Retry-After", "")
        busy.wait = min(float(after), 60) if after.isdecimal() else 0
        raise busy

    def release(self) -> None:
        idle, self.idle = self.idle, []
        for connection in idle:
            connection.close()


class Local(Endpoint):
    """A scorer of our own. It ends when its standard input does, however this process ends."""

    name = "the local scorer"

    def __init__(self, settings: Settings) -> None:
        self.settings, self.lock = settings, threading.Lock()
        self.running: tuple[subprocess.Popen[bytes], Remote] | None = None

    def post(self, body: bytes) -> bytes:
        with self.lock:
            if self.running is None or self.running[0].poll() is not None:
                self.release()
                self.running = self.start()
            remote = self.running[1]
        return remote.post(body)

    def start(self) -> tuple["subprocess.Popen[bytes]", Remote]:
        dataset = self.settings.directory
        if not (dataset / "branchflip.yaml").is_file():
            raise ScoringError(f"{dataset} has no branchflip.yaml: name an exported dataset with BRANCHFLIP_DATASET")
        wanted = self.settings.binary or default_binary(dataset)
        binary, token = shutil.which(wanted), secrets.token_hex(16)
        if binary is None:
            raise ScoringError(
                f"{wanted} is missing or not executable: install it, run chmod +x on it, "
                "set BRANCHFLIP_BINARY or BRANCHFLIP_URL, or export the dataset --with-targets"
            )
        command = [os.path.abspath(binary), "reward", "serve", "--config", str(dataset / "branchflip.yaml")]
        command += ["--listen", "127.0.0.1:0", "--exit-with-stdin", *shlex.split(self.settings.serve_args)]
        environment = os.environ | {"BRANCHFLIP_TOKEN": token, "BRANCHFLIP_BUNDLE": str(dataset)}
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            command, bufsize=0, stdin=pipe, stdout=pipe, cwd=dataset, env=environment, start_new_session=True
        )
        assert process.stdout and process.stdin
        with process.stdout:
            url = process.stdout.readline().decode().strip()
        if url:
            return process, Remote(url, token)
        process.stdin.close()
        kind = Unavailable if process.wait() < 0 else ScoringError
        raise kind(f"{shlex.join(command)} ended with status {process.returncode}; its reason is on standard error")

    def release(self) -> None:
        if self.running and self.running[0].stdin:
            self.running[0].stdin.close()
            self.running[1].release()
        self.running = None


class RayNode(Endpoint):
    """A local scorer on one node of a Ray cluster, behind an actor that all callers in a job share."""

    def __init__(self, node: Mapping[str, Any], settings: Settings) -> None:
        self.node_id, self.settings = node["NodeID"], settings
        self.name = f"the Ray node {self.node_id[:8]} ({node['NodeManagerAddress']})"
        self.lock = threading.Lock()
        self.actor: Any = None
        self.deaths = 0  # part of the actor's name, since Ray may go on resolving a name to a dead actor

    def start(self) -> Any:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        # A local class is pickled by value. It must not refer to this module's own names.
        class BranchflipScorer:
            def __init__(self, path: str, settings: Sequence[str]) -> None:
                spec = importlib.util.spec_from_file_location("branchflip_reward", path)
                assert spec and spec.loader
                module = importlib.util.module_from_spec(spec)
                spec.loader.exec_module(module)
                self.local = module.Local(module.Settings(*settings))

            def post(self, body: bytes) -> Any:
                try:
                    return self.local.post(body)
                except RuntimeError as error:
                    raise RuntimeError(str(error)) from None

        arguments = (str(Path(__file__).resolve()), tuple(self.settings))
        actor_class: Any = ray.remote(BranchflipScorer)
        return actor_class.options(
            name=f"branchflip-{self.node_id}-{self.deaths}-{hashlib.sha256(repr(arguments).encode()).hexdigest()[:12]}",
            get_if_exists=True,
            num_cpus=0,  # a trainer's placement groups may have reserved them all
            max_concurrency=64,
            scheduling_strategy=NodeAffinitySchedulingStrategy(self.node_id, soft=False),
        ).remote(*arguments)

    def post(self, body: bytes) -> bytes:
        import ray

        actor, errors = None, ray.exceptions
        try:
            with self.lock:
                actor = self.actor = self.actor or self.start()
            return bytes(ray.get(actor.post.remote(body), timeout=REQUEST_SECONDS))
        except (errors.RayError, ValueError) as error:  # ValueError: the actor's name is changing hands
            # Dropping the handle of a live actor could end it for the other callers.
            lives = isinstance(error, (errors.RayTaskError, errors.ActorUnavailableError, errors.GetTimeoutError))
            with self.lock:
                if not lives and actor is not None and self.actor is actor:
                    self.actor, self.deaths = None, self.deaths + 1
            raise Unavailable(f"{self.name}: {error}") from error


class RayCluster:
    """Follows the nodes as they come and go."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.lock, self.fresh_until = settings, threading.Lock(), 0.0
        self.nodes: dict[str, Endpoint] = {}

    def __call__(self) -> Sequence[Endpoint]:
        import ray

        with self.lock:
            if not ray.is_initialized():
                ray.init(address=os.environ.get("RAY_ADDRESS", "auto"))
            if time.monotonic() > self.fresh_until:
                live = [n for n in ray.nodes() if n["Alive"] and n["Resources"].get("CPU")]
                self.nodes = {n["NodeID"]: self.nodes.get(n["NodeID"]) or RayNode(n, self.settings) for n in live}
                self.fresh_until = time.monotonic() + 2
            return list(self.nodes.values())


class Scorer:
    """Spreads answers over the scorers that the settings name. It is thread-safe."""

    def __init__(self, settings: Settings) -> None:
        self.preset, self.patience = settings.preset, float(settings.retry_seconds or 120)
        self.turn = itertools.count(jitter.randrange(1 << 16))
        self.fixed: list[Endpoint] = []
        self.endpoints: Callable[[], Sequence[Endpoint]] = self.fixed.copy
        if settings.url:
            token = os.environ.get("BRANCHFLIP_TOKEN", "")
            if settings.token_file:
                token = Path(settings.token_file).read_text(encoding="utf-8-sig")
            self.fixed += [Remote(url.strip(), token.strip()) for url in settings.url.split(",")]
        elif settings.ray.lower() not in ("", "0", "false", "no"):
            self.endpoints = RayCluster(settings)
        else:
            self.fixed.append(Local(settings))

    def score(self, truths: Iterable[str], responses: Iterable[str], on: Endpoint | None = None) -> list[Result]:
        """Return the service's result for each response, in order."""
        pairs = zip(truths, responses, strict=True)
        quote = functools.cache(json.dumps)  # a question has several answers
        items = [f'{{"ground_truth":{quote(str(truth))},"response":{json.dumps(text)}}}' for truth, text in pairs]
        scorers = max(len(self.endpoints()), 1)
        chunks = split(items, min(CHUNK_ITEMS, -(-len(items) // scorers)))
        if len(chunks) == 1:
            return self.send(chunks[0], on)
        pool = ThreadPoolExecutor(2 * scorers)
        try:
            return [result for part in pool.map(lambda chunk: self.send(chunk, on), chunks) for result in part]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def send(self, items: Sequence[str], on: Endpoint | None) -> list[Result]:
        body = f'{{"preset":{json.dumps(self.preset)},"items":[{",".join(items)}]}}'.encode()
        deadline, pause = None, 0.05
        while True:
            endpoint = on
            try:
                endpoint = on or self.choose()
                return parse_results(endpoint.post(body), len(items), endpoint.name)
            except Unavailable as error:
                now = time.monotonic()
                if deadline is not None and now >= deadline:
                    raise ScoringError(f"no score after retrying for {self.patience:g} s: {error}") from error
                deadline = deadline or now + self.patience
                if endpoint:
                    if endpoint.avoid_until < now:
                        log.warning("branchflip: retrying after %s", error)
                    endpoint.avoid_until = now + AVOID_SECONDS
                time.sleep(min(max(error.wait, pause), deadline - now) + jitter.uniform(0, pause / 2))
                pause = min(2 * pause, 4)

    def release(self) -> None:
        """End this process's local scorer and close its connections. The next answer starts them again."""
        for endpoint in self.fixed:
            endpoint.release()

    def choose(self) -> Endpoint:
        every, now = self.endpoints(), time.monotonic()
        if not every:
            raise Unavailable("the Ray cluster has no live node with a CPU")
        well = [endpoint for endpoint in every if endpoint.avoid_until < now]
        return well[next(self.turn) % len(well)] if well else min(every, key=lambda endpoint: endpoint.avoid_until)


def split(items: Iterable[str], most: int) -> list[list[str]]:
    chunks: list[list[str]] = []
    size = 0
    for item in items:
        if not chunks or len(chunks[-1]) == most or size + len(item) > CHUNK_BYTES:
            chunks.append([])
            size = 0
        chunks[-1].append(item)
        size += len(item)
    return chunks


def parse_results(data: bytes, count: int, scorer: str) -> list[Result]:
    try:
        results: list[Result] = json.loads(data)["results"]
        for result in results:
            if "error" in result:
                raise (Unavailable if result.get("retry") else ScoringError)(f"{scorer}: {result['error']}")
            result["score"] = float(result["score"])
    except (ValueError, KeyError, TypeError) as error:
        raise ScoringError(f"{scorer} is not `branchflip reward serve`: it answered {data[:200]!r}") from error
    if len(results) != count:
        raise ScoringError(f"{scorer} gave {len(results)} results for {count} answers")
    return results


_scorers: dict[Settings, Scorer] = {}
_inherited: list[Scorer] = []


def get_scorer(**given: Any) -> Scorer:
    settings = read_settings(given)
    # A new Scorer has started nothing, so one that loses the race costs nothing.
    return _scorers.get(settings) or _scorers.setdefault(settings, Scorer(settings))


def _forget_scorers() -> None:
    """Keep a forked child, such as a data loader, from sharing connections or holding a scorer open."""
    for scorer in _scorers.values():
        scorer.release()
    _inherited.extend(_scorers.values())  # freeing a Ray handle here would end the parent's actor
    _scorers.clear()


os.register_at_fork(after_in_child=_forget_scorers)


def metrics(result: Result) -> dict[str, float]:
    flags = {"acc": result["status"] == "inverted"} | {status: result["status"] == status for status in STATUSES[1:]}
    flags |= {outcome: result["outcome"] == outcome for outcome in ("crash", "timeout")}
    return {"score": result["score"]} | {name: float(flag) for name, flag in flags.items()}


def compute_score(
    data_source: str, solution_str: str, ground_truth: str, extra_info: Any = None, **kwargs: Any
) -> dict[str, float]:
    """verl's reward function. The keys are the same every time; acc is 1 for an inversion."""
    return metrics(get_scorer(**kwargs).score([ground_truth], [solution_str])[0])


def compute_score_batch(
    data_sources: Any,
    solution_strs: Iterable[str],
    ground_truths: Iterable[str],
    extra_infos: Any = None,
    **kwargs: Any,
) -> list[dict[str, float]]:
    """The same for the `batch` reward manager of verl 0.4 to 0.7.0."""
    return [metrics(result) for result in get_scorer(**kwargs).score(ground_truths, solution_strs)]


def branchflip_reward(
    completions: Sequence[Completion], reward_model: Sequence[Mapping[str, Any]], **kwargs: Any
) -> list[float]:
    """TRL's reward function. Its other arguments are the dataset's columns, so settings come from the environment."""
    return trl_scores(get_scorer(), completions, reward_model, kwargs.get("log_metric"))


def trl_scores(
    scorer: Scorer,
    completions: Sequence[Completion],
    reward_model: Sequence[Mapping[str, Any]],
    log_metric: Callable[[str, float], None] | None,
) -> list[float]:
    responses = [c if isinstance(c, str) else (c[-1].get("content") or "") if c else "" for c in completions]
    rows = [metrics(result) for result in scorer.score([r["ground_truth"] for r in reward_model], responses)]
    if rows and log_metric:
        for name in sorted(rows[0].keys() - {"score"}):
            log_metric(f"branchflip/{name}", sum(row[name] for row in rows) / len(rows))
    return [row["score"] for row in rows]


def check_splits(dataset: Path) -> None:
    """Refuse splits that were not exported together, as after a copy or an export that was interrupted."""
    manifest = json.loads((dataset / "manifest.json").read_text(encoding="utf-8"))
    for split in manifest["splits"].values():
        path, digest = dataset / split["file"], hashlib.sha256()
        if path.is_file():
            with path.open("rb") as file:
                while block := file.read(1 << 20):
                    digest.update(block)
        if digest.hexdigest() != manifest["files"][split["file"]]:
            raise ScoringError(f"{path} is missing, or is not the file that manifest.json lists: export again")


def preflight(**given: Any) -> None:
    """Check that every scorer gives known answers to this dataset's questions their known statuses."""
    dataset = read_settings(given).directory
    check_splits(dataset)
    record = json.loads((dataset / "preflight.json").read_text(encoding="utf-8"))
    if record["version"] != 1:
        raise ScoringError("preflight.json is of another version than reward.py: export the dataset again")
    scorer, checks = get_scorer(**given), record["checks"]
    for endpoint in scorer.endpoints() or [scorer.choose()]:
        results = scorer.score([c["ground_truth"] for c in checks], [c["response"] for c in checks], on=endpoint)
        for check, result in zip(checks, results, strict=True):
            if result["status"] != check["status"]:
                raise ScoringError(
                    f"{endpoint.name}: the {check['answer']} for {check['target']} is {result}, not {check['status']}; "
                    "see `branchflip reward test`"
                )
            print(f"{check['target']}: {check['answer']} is {result['status']}, score {result['score']:g}")
        print(f"Preflight passed on {endpoint.name}")


if __name__ == "__main__":
    try:
        preflight()
    except (ScoringError, OSError) as failure:
        sys.exit(f"Preflight failed: {failure}")
