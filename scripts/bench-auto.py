#!/usr/bin/env python3
"""Runs `branchflip auto` on Debian's sources of five libraries, with their own harnesses removed.

It fails unless each builds. Other arguments go to `auto`; without any, the last run's results are used.
With --oss-fuzz, the harnesses that were written and those of OSS-Fuzz are then fuzzed from the same seeds for the same CPU time.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parent.parent
BRANCHFLIP = os.environ.get("BRANCHFLIP", str(ROOT / "bin" / "branchflip"))
# NAME-SYSTEM is a library less the build files that `auto` would choose before that system's.
LIBRARIES = ["giflib", "cjson", "libyaml", "expat", "tinyxml2", "libyaml-autotools", "tinyxml2-meson"]

Target = dict[str, Any]


def prepare(name: str, work: Path) -> Path:
    package, _, system = name.partition("-")
    source, tree = work / "sources" / package, work / name
    if not tree.exists():
        subprocess.run([ROOT / "scripts" / "debian-source.sh", package, source], check=True)
        shutil.copytree(source, tree, symlinks=True)
        for path in tree.rglob("*.c*"):
            if path.is_file() and b"LLVMFuzzerTestOneInput" in path.read_bytes():
                path.unlink()
        if system:
            (tree / "CMakeLists.txt").unlink()
    return tree


def run_auto(tree: Path, flags: list[str]) -> dict[str, Any]:
    """Returns the record. Having no harness to fuzz is a result, and any other failure is one."""
    status = subprocess.run([BRANCHFLIP, "auto", *flags], cwd=tree, stdout=sys.stderr, check=False).returncode
    record: dict[str, Any] = json.loads((tree / ".branchflip" / "auto" / "auto.json").read_text())
    if not record.get("headers") or (
        status not in (0, 3) and not record.get("error", "").startswith("there is no harness")
    ):
        sys.exit(f"bench-auto: auto failed on {tree}")
    return record


def their_targets(project: Path, tree: Path) -> dict[str, Target]:
    """Returns the harnesses in one of OSS-Fuzz's project directories, less those that need protobuf."""
    targets = {}
    for path in sorted(project.glob("*.c*")):
        if "LLVMFuzzerTestOneInput" in path.read_text():
            common = project / (path.stem.split("_")[0] + "_fuzz_common.cc")
            flags = [f"-I{tree.parent}", *([str(common)] if common.exists() else [])]
            targets[path.stem] = {"harness": str(path), "build": {"harness_flags": flags}}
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


def sandbox_flags(target: Target) -> list[str]:
    """Some of OSS-Fuzz's harnesses write to /tmp, which the sandbox would deny them."""
    return [] if target.get("untrusted") else ["--no-sandbox"]


def fuzz(config: Path, name: str, target: Target, seconds: float) -> None:
    command = [BRANCHFLIP, "run", name, "--config", str(config), "--keep-going", "--no-model", *sandbox_flags(target)]
    log = config.parent / ".branchflip" / f"{name}.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as run:
        while run.poll() is None and "Fuzzing " not in log.read_text():
            time.sleep(0.05)
        end = cpu_seconds(run.pid) + seconds
        while run.poll() is None and cpu_seconds(run.pid) < end:
            time.sleep(0.1)
        if run.poll() is not None:
            sys.exit(f"bench-auto: {name} stopped before its time; see {log}")
        run.send_signal(signal.SIGINT)


def covered(config: Path, name: str, target: Target, files: set[str]) -> set[tuple[str, int]]:
    subprocess.run(
        [BRANCHFLIP, "build", name, "--config", config, "--variant", "coverage"], check=True, capture_output=True
    )
    command = [
        BRANCHFLIP,
        "cover",
        "--target",
        name,
        "--config",
        str(config),
        "--format",
        "lcov",
        *sandbox_flags(target),
    ]
    lines, file = set(), ""
    for row in subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines():
        kind, _, value = row.partition(":")
        if kind == "SF":
            file = os.path.relpath(value, config.parent)
        elif kind == "DA" and file in files and int(value.split(",")[1]) > 0:
            lines.add((file, int(value.split(",")[0])))
    return lines


def compare(tree: Path, record: dict[str, Any], project: Path, seconds: float) -> str:
    """Both sides start from the project's sample files, and have no dictionary and no model."""
    own = yaml.safe_load((tree / "branchflip.yaml").read_text())
    ours = {name: {"harness": target["harness"], "untrusted": True} for name, target in own["targets"].items()}
    config, files, lines = tree / ".branchflip-compare.yaml", {file["file"] for file in record["files"]}, []
    sides = {"ours": ours, "theirs": their_targets(project, tree)}
    for side, targets in sides.items():
        named = {f"compare-{side}-{name}": target for name, target in targets.items()}
        config.write_text(
            yaml.safe_dump({"build": own["build"], "defaults": {"corpus": own["defaults"]["corpus"]}, "targets": named})
        )
        for name, target in named.items():
            for state in ("corpus", "campaigns"):
                shutil.rmtree(tree / ".branchflip" / state / name, ignore_errors=True)
            fuzz(config, name, target, seconds / len(named))
        lines.append({line for name, target in named.items() for line in covered(config, name, target, files)})
    return (
        f"; in {seconds:g} CPU seconds our {len(ours)} cover {len(lines[0])}, OSS-Fuzz's {len(sides['theirs'])} cover {len(lines[1])}, "
        f"and only they cover {len(lines[1] - lines[0])}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--libraries", default=",".join(LIBRARIES))
    parser.add_argument(
        "--work", type=Path, default=ROOT / "build" / "bench-auto", help="kept, so that a second run resumes"
    )
    parser.add_argument("--oss-fuzz", type=Path, help="the directory `projects` of a checkout of OSS-Fuzz")
    parser.add_argument("--cpu-seconds", type=float, default=60, help="of fuzzing, for each side")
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
        if (
            options.oss_fuzz
            and record["harnesses"]
            and their_targets(project := options.oss_fuzz.resolve() / name, tree)
        ):
            row += compare(tree, record, project, options.cpu_seconds)
        print(row, flush=True)


if __name__ == "__main__":
    main()
