# Licensed under the Apache License, Version 2.0:
# http://www.apache.org/licenses/LICENSE-2.0
"""Integration code for AFL++ with branchflip's question loop beside it."""

import json
import os
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from typing import Any

import yaml

from fuzzers import utils
from fuzzers.aflplusplus import fuzzer as aflplusplus_fuzzer

# FuzzBench copies fuzzers/ into both the builder and the runner.
HERE = os.path.dirname(os.path.abspath(__file__))
# The directory of $OUT that holds the coverage build and its sources.
COVERAGE_BUILD = 'branchflip'
# The directory of $OUT that FuzzBench uploads with each snapshot.
RESULTS = 'results'
# The flags of the build that FuzzBench measures with.
COVERAGE_FLAGS = [
    '-fprofile-instr-generate', '-fcoverage-mapping', '-gline-tables-only'
]
SETTING_TYPES = {
    'version': int,
    'model': dict,
    'flags': list,
    'allow_uncontained': bool,
}
# A question loop that ends sooner than this never worked.
SETTLED_SECONDS = 120
FIRST_ATTEMPTS = 3
# One that has worked may fail so often in a row, which takes about MAX_OUTAGE.
LATER_ATTEMPTS = 14
# A trial ends with SIGKILL, so the loop stops early to write its statistics.
CLOSING_SECONDS = 30
# A trial whose model fails for longer than this would measure plain AFL++.
MAX_OUTAGE = '15m'


def log(message: str) -> None:
    """Writes a line to the build log or the fuzzer log."""
    print(f'[branchflip] {message}', flush=True)


def branchflip(*args: str) -> list[str]:
    """Returns a command line for branchflip. Unless it is linked statically,
    it brings its own C library, because the images' may be too old."""
    runtime = os.path.join(HERE, 'runtime')
    loader = os.path.join(runtime, 'ld.so')
    command = [os.path.join(runtime, 'branchflip'), *args]
    if os.path.exists(loader):
        return [loader, '--library-path', runtime] + command
    return command


def diagnose() -> dict[str, dict[str, str]]:
    """Logs and returns what branchflip's doctor says of this host, by topic."""
    result = subprocess.run(branchflip('doctor', '--json'),
                            stdout=subprocess.PIPE,
                            check=False)
    if not result.stdout:
        raise RuntimeError(f'branchflip did not start ({result.returncode}); '
                           'run `branchflip fuzzbench install` again')
    checks = {check['name']: check for check in json.loads(result.stdout)}
    for name in ('containment', 'addresses'):
        log(f'{checks[name]["level"]}: {name}: {checks[name]["detail"]}')
    return checks


def build_driver(directory: str) -> str:
    """Builds the library that gives the coverage binary its main function."""
    driver = os.path.join(directory, 'driver.o')
    library = os.path.join(directory, 'libdriver.a')
    source = os.path.join(HERE, 'driver.c')
    subprocess.check_call(['clang', '-O1', '-fPIC', '-c', source, '-o', driver])
    subprocess.check_call(['ar', 'rcs', library, driver])
    return library


def build_coverage(out: str, scratch: str) -> None:
    """Builds the benchmark for coverage, and keeps it in |out| together with
    its sources, libraries and config."""
    env = os.environ.copy()
    trees = [env['SRC'], env['WORK']]
    env.update(CC='clang', CXX='clang++', OUT=os.path.join(scratch, 'out'))
    os.mkdir(env['OUT'])
    for name in ('CFLAGS', 'CXXFLAGS'):
        utils.append_flags(name, COVERAGE_FLAGS, env=env)
    # Configure scripts run what they compile.
    env['LLVM_PROFILE_FILE'] = os.devnull

    archive = os.path.join(scratch, 'coverage.tar')
    unused = ['.git', '.hg', '.svn', '*.o', '*.a', os.path.dirname(HERE)]
    with utils.restore_directory(trees[0]), utils.restore_directory(trees[1]):
        env['FUZZER_LIB'] = build_driver(scratch)
        utils.build_benchmark(env=env)
        # Generated sources vanish at the end of this block.
        subprocess.check_call(['tar', '-cf', archive] +
                              [f'--exclude={name}' for name in unused] +
                              ['-C', env['OUT'], '.'] + trees)
    subprocess.check_call(
        branchflip('fuzzbench', 'import', archive, '--name', env['BENCHMARK'],
                   '--program', os.path.basename(env['FUZZ_TARGET']), '-o',
                   os.path.join(out, COVERAGE_BUILD)))


def build() -> None:
    """Builds the benchmark for branchflip, then as aflplusplus does."""
    out = os.environ['OUT']
    # This comes first because aflplusplus leaves its last build in $SRC.
    with tempfile.TemporaryDirectory() as scratch:
        build_coverage(out, scratch)
    aflplusplus_fuzzer.build()


def read_if_present(path: str) -> str | None:
    """Returns the text of a local or Cloud Storage file, or None."""
    if path.startswith('gs://'):
        result = subprocess.run(['gsutil', 'cat', path],
                                capture_output=True,
                                encoding='utf-8-sig',
                                check=False)
        if result.returncode == 0:
            return result.stdout
        if 'No URLs matched' in result.stderr:
            return None
        raise RuntimeError(f'cannot read {path}: {result.stderr}')
    try:
        with open(path, encoding='utf-8-sig') as file_handle:
            return file_handle.read()
    except FileNotFoundError:
        return None


def parse_settings(text: str, path: str) -> dict[str, Any]:
    """Checks a settings file. Errors quote no values, since logs are shared."""
    try:
        settings: dict[str, Any] = yaml.safe_load(text) or {}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f'{path}:{line}: this is not valid YAML') from None
    if not isinstance(settings, dict):
        raise ValueError(f'{path} must map keys to values')
    for key, value in settings.items():
        if key not in SETTING_TYPES:
            raise ValueError(f'{path}: unknown key {key!r}; '
                             f'the keys are {", ".join(SETTING_TYPES)}')
        if not isinstance(value, SETTING_TYPES[key]):
            raise ValueError(f'{path}: {key} must be of the type '
                             f'{SETTING_TYPES[key].__name__}')
    if settings.get('version', 1) != 1:
        raise ValueError(f'{path}: only version 1 is known; upgrade branchflip')
    model = settings.get('model', {'name': 'builtin'})
    if not isinstance(model.get('name'), str):
        raise ValueError(f'{path}: the model needs a name')
    if 'api_key_file' in model:
        if path.startswith('gs://'):
            raise ValueError(f'{path}: in the cloud, use api_key_command')
        directory = os.path.dirname(os.path.abspath(path))
        model['api_key_file'] = os.path.join(directory, model['api_key_file'])
    return settings


def load_settings() -> dict[str, Any]:
    """Reads the experiment's settings from the filestore, the one place that
    runners can see and that is not copied into an image."""
    named = os.getenv('BRANCHFLIP_SETTINGS')
    filestore = os.getenv('EXPERIMENT_FILESTORE')
    paths = []
    if named:
        paths = [named]
    elif filestore:
        for name in (f'branchflip-{os.getenv("EXPERIMENT")}', 'branchflip'):
            paths.append(os.path.join(filestore, f'{name}.settings.yaml'))
    for path in paths:
        text = read_if_present(path)
        if text is not None:
            log(f'settings: {path}')
            return parse_settings(text, path)
    if named:
        raise FileNotFoundError(f'BRANCHFLIP_SETTINGS: {named} does not exist')
    log(f'no settings file; looked for {paths}')
    return {}


def containment_flags(settings: dict[str, Any], model: str) -> list[str]:
    """Decides what happens on a host that cannot contain answers."""
    if diagnose()['containment']['level'] == 'ok':
        log('answers are checked in the sandbox; AFL++ runs inputs outside it')
        return []
    if model != 'builtin' and not settings.get('allow_uncontained'):
        raise RuntimeError(
            'this host cannot contain a language model\'s answers; use a '
            'kernel with Landlock, or set allow_uncontained in the settings')
    log('WARNING: this host has no sandbox, so answers run UNCONTAINED')
    return ['--no-sandbox']


def loop_command(output_corpus: str, out: str) -> list[str]:
    """Writes the trial's config, and returns the question loop's command."""
    directory = os.path.join(out, COVERAGE_BUILD)
    with open(os.path.join(directory, 'branchflip.yaml'),
              encoding='utf-8') as file_handle:
        config = yaml.safe_load(file_handle)
    settings = load_settings()
    model = settings.get('model', {}).get('name', 'builtin')
    log(f'model: {model}')
    if model != 'builtin':
        config['models'] = [settings['model']]
    trial_config = os.path.join(directory, 'trial.yaml')
    with open(trial_config, 'w', encoding='utf-8') as file_handle:
        yaml.safe_dump(config, file_handle)

    options = {
        '--config': trial_config,
        '-o': output_corpus,
        # The measurer runs every file in the output corpus as an input.
        '--results': os.path.join(out, RESULTS),
        '--findings': os.path.join(out, RESULTS, 'findings'),
        '--stats-interval': f'{utils.get_env("SNAPSHOT_PERIOD") or 900}s',
        '--model': model,
        '--jobs': '1',
        '--max-outage': MAX_OUTAGE,
    }
    command = branchflip('fuzz', '--attach')
    for option in options.items():
        command.extend(option)
    command.extend(containment_flags(settings, model))
    return command + [str(flag) for flag in settings.get('flags', [])]


def final_status(results: str) -> dict[str, Any]:
    """Returns the state of a question loop that has ended in good order."""
    status: dict[str, Any] = json.loads(
        read_if_present(os.path.join(results, 'status.json')) or '{}')
    return status if status.get('state') == 'stopped' else {}


def supervise(command: list[str], results: str, deadline: float | None,
              stop: threading.Event) -> bool:
    """Keeps the question loop running until |deadline| or |stop|. Returns False
    if it keeps failing, or gave up on the model. After any other failure it is
    started again, and resumes."""
    attempts, settled = 0, False
    while True:
        started = time.monotonic()
        limit = []
        if deadline is not None:
            if deadline - started < 1:
                coverage = final_status(results).get('coverage', {})
                return settled and coverage.get('total') != 0
            limit = ['--time', f'{int(deadline - started)}s']
        log(f'running: {shlex.join(command + limit)}')
        with subprocess.Popen(command + limit) as process:
            while process.poll() is None:
                if stop.wait(1):
                    process.terminate()
                    return True
        status = final_status(results)
        if 'model_error' in status:
            log(f'ERROR: the model fails: {status["model_error"]}')
            # The end of a trial may fall into an outage that is still short.
            replied = any(kind['requests'] for kind in status['asks'].values())
            return (replied and deadline is not None and
                    deadline - time.monotonic() < CLOSING_SECONDS)
        if process.returncode in (0, 3):  # 3: its time is up and it found bugs
            return True
        if time.monotonic() - started > SETTLED_SECONDS:
            attempts, settled = 0, True
        attempts += 1
        log(f'ERROR: the question loop ended with status {process.returncode}')
        if attempts == (LATER_ATTEMPTS if settled else FIRST_ATTEMPTS):
            return False
        if stop.wait(min(attempts**2, 300)):
            return True


def fuzz(input_corpus: str,
         output_corpus: str,
         target_binary: str,
         flags: list[str] | None = None) -> None:
    """Runs AFL++ as aflplusplus does, with the question loop beside it. The
    loop also gets |flags|."""
    deadline, total = None, utils.get_env('MAX_TOTAL_TIME')
    if total:
        deadline = time.monotonic() + total - min(CLOSING_SECONDS, total / 4)
    out = os.path.dirname(target_binary)
    command = loop_command(output_corpus, out) + (flags or [])
    # Otherwise some versions look for our seeds only every half hour.
    os.environ['AFL_SYNC_TIME'] = '1'

    def fail(*_: object) -> None:
        raise RuntimeError('the question loop does not work (see above), and '
                           'AFL++ alone must not be measured under its name')

    def watch() -> None:
        worked = False
        try:
            worked = supervise(command, os.path.join(out, RESULTS), deadline,
                               stop)
        finally:
            if not worked:
                signal.pthread_kill(main_thread, signal.SIGUSR1)

    stop, main_thread = threading.Event(), threading.get_ident()
    signal.signal(signal.SIGUSR1, fail)
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        aflplusplus_fuzzer.fuzz(input_corpus, output_corpus, target_binary)
    finally:
        stop.set()
        watcher.join()
