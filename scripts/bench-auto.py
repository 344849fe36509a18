#!/usr/bin/env python3
"""Runs `branchflip auto` on Debian's sources of five libraries, with their own harnesses removed.

It fails unless each builds. Other arguments go to `auto`; without any, the last run's results are used.
With --compare, the harnesses that were written are then fuzzed for the same CPU time as those that were removed.
cJSON and expat have such harnesses, and OSS-Fuzz runs them.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parent.parent
BRANCHFLIP = os.environ.get("BRANCHFLIP", str(ROOT / "bin" / "branchflip"))
# NAME-SYSTEM is a library less the build files that `auto` would choose before that system's.
LIBRARIES = ["giflib", "cjson", "libyaml", "expat", "tinyxml2", "libyaml-autotools", "tinyxml2-meson"]

# Expat's build makes each harness once for each of these.
ENCODINGS = ["UTF-8", "UTF-16", "UTF-16BE", "UTF-16LE", "ISO-8859-1", "US-ASCII"]
ENTRY = re.compile(rb"LLVMFuzzerTestOneInput\s*\([^;{]*\)\s*\{")

Target = dict[str, Any]


def harnesses(tree: Path) -> list[Path]:
    return [path for path in sorted(tree.rglob("*.c*")) if path.is_file() and ENTRY.search(path.read_bytes())]


def prepare(name: str, work: Path) -> Path:
    package, _, system = name.partition("-")
    source, tree = work / "sources" / package, work / name
    if not tree.exists():
        subprocess.run([ROOT / "scripts" / "debian-source.sh", package, source], check=True)
        shutil.copytree(source, tree, symlinks=True)
        for path in harnesses(tree):
            path.unlink()
        if system:
            (tree / "CMakeLists.txt").unlink()
    return tree


def run_auto(tree: Path, flags: list[str]) -> dict[str, Any]:
    """Returns the record. Having no harness to fuzz is a result, and any other failure ends the script."""
    status = subprocess.run([BRANCHFLIP, "auto", *flags], cwd=tree, stdout=sys.stderr, check=False).returncode
    record: dict[str, Any] = json.loads((tree / ".branchflip" / "auto" / "auto.json").read_text())
    no_harness = record.get("error", "").startswith(("there is no harness", "the time ran out before"))
    if not record.get("headers") or (status not in (0, 3) and not no_harness):
        sys.exit(f"bench-auto: auto failed on {tree}")
    return record


def their_targets(source: Path) -> dict[str, Target]:
    targets: dict[str, Target] = {}
    for path in harnesses(source):
        if b"ENCODING_FOR_FUZZING" not in path.read_bytes():
            targets[path.stem] = {"harness": str(path)}
            continue
        for encoding in ENCODINGS:
            flags = [f"-DENCODING_FOR_FUZZING={encoding}"]
            targets[f"{path.stem}_{encoding}"] = {"harness": str(path), "build": {"harness_flags": flags}}
    return targets


def cpu_seconds(pid: int, own: bool = False) -> float:
    """Returns the CPU time of a process's descendants, those that have ended too."""
    try:
        user, system, *children = map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15])
        living = [
            int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()
        ]
    except OSError:
        return 0
    ticks = sum(children) + (user + system if own else 0)
    return ticks / os.sysconf("SC_CLK_TCK") + sum(cpu_seconds(child, True) for child in living)


def fuzz(config: Path, name: str, seconds: float) -> None:
    state = config.parent / ".branchflip"
    for kept in ("corpus", "campaigns", "compared"):
        shutil.rmtree(state / kept / name, ignore_errors=True)
    flags = ["--config", str(config), "--keep-going", "--no-model", "--findings", str(state / "compared" / name)]
    command, log = [BRANCHFLIP, "run", name, *flags], state / f"{name}.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as run:
        while run.poll() is None and "Fuzzing " not in log.read_text():
            time.sleep(0.05)
        end = cpu_seconds(run.pid) + seconds
        while run.poll() is None and cpu_seconds(run.pid) < end:
            time.sleep(0.1)
        if run.poll() is not None:
            sys.exit(f"bench-auto: {name} stopped before its time; see {log}")
        run.send_signal(signal.SIGINT)


def covered(config: Path, name: str, files: set[str]) -> set[tuple[str, int]]:
    subprocess.run(
        [BRANCHFLIP, "build", name, "--config", config, "--variant", "coverage"], check=True, capture_output=True
    )
    command = [BRANCHFLIP, "cover", "--target", name, "--config", str(config), "--format", "lcov"]
    lines, file = set(), ""
    for row in subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines():
        kind, _, value = row.partition(":")
        if kind == "SF":
            file = os.path.relpath(value, config.parent)
        elif kind == "DA" and file in files and int(value.split(",")[1]) > 0:
            lines.add((file, int(value.split(",")[0])))
    return lines


def compare(tree: Path, record: dict[str, Any], theirs: dict[str, Target], options: argparse.Namespace) -> str:
    """Both sides run at once, from the project's sample files, with the same dictionary and no model."""
    own = yaml.safe_load((tree / "branchflip.yaml").read_text())
    ours = {name: {"harness": target["harness"], "untrusted": True} for name, target in own["targets"].items()}

    def lines_of(side: str, targets: dict[str, Target]) -> set[tuple[str, int]]:
        for name, target in targets.items():
            for path in options.dictionaries:
                if path.stem == name or (path.stem == tree.name and "dict" not in target):
                    target["dict"] = str(path.resolve())
        config, named = tree / f".branchflip-{side}.yaml", {f"{side}-{name}": t for name, t in targets.items()}
        config.write_text(
            yaml.safe_dump({"build": own["build"], "defaults": own.get("defaults", {}), "targets": named})
        )
        for name in named:
            fuzz(config, name, options.compare / len(named))
        return {line for name in named for line in covered(config, name, {file["file"] for file in record["files"]})}

    with ThreadPoolExecutor() as pool:
        our_lines, their_lines = pool.map(lines_of, ["ours", "theirs"], [ours, theirs])
    return (
        f"; in {options.compare:g} CPU seconds our {len(ours)} cover {len(our_lines)}, "
        f"their {len(theirs)} cover {len(their_lines)}, and only they cover {len(their_lines - our_lines)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--libraries", default=",".join(LIBRARIES))
    parser.add_argument(
        "--work", type=Path, default=ROOT / "build" / "bench-auto", help="kept, so that a second run resumes"
    )
    parser.add_argument("--compare", type=float, metavar="SECONDS", help="of CPU time, for each side")
    parser.add_argument(
        "--dictionaries", type=Path, nargs="+", default=[], help="LIBRARY.dict for both sides, or TARGET.dict for one"
    )
    options, flags = parser.parse_known_args()
    for name in options.libraries.split(","):
        tree = prepare(name, options.work.resolve())
        record = (
            run_auto(tree, flags) if flags else json.loads((tree / ".branchflip" / "auto" / "auto.json").read_text())
        )
        row = (
            f"{name}: {' '.join(record['libraries'])} with {' '.join(record['headers'])}; {len(record['harnesses'] or [])} harnesses, "
            f"{record['spent']['tokens']} tokens, {len(record.get('findings', []))} findings, {record['covered_lines']} of {record['lines']} lines"
        )
        if options.compare and record["harnesses"] and (theirs := their_targets(tree.parent / "sources" / name)):
            row += compare(tree, record, theirs, options)
        print(row, flush=True)


if __name__ == "__main__":
    main()
