#!/usr/bin/env python3
"""Measures `branchflip fuzz --attach` on a long Duktape queue.

The queue is synthetic, and the model is a local socket that never replies. The
figures are CPU time and memory of branchflip with all its processes.
"""

import argparse
import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_MEGABYTES, MOST_IDLE_SHARE = 1000, 0.05
FINDS_PER_SECOND = 2


def family(pid: int) -> list[int]:
    """Returns a process and its descendants."""
    found = [pid]
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        try:
            for child in children.read_text().split():
                found += family(int(child))
        except OSError:
            pass  # it ended meanwhile
    return found


def usage(pid: int) -> tuple[float, float]:
    """Returns a family's CPU seconds, and the sum of its peak megabytes."""
    ticks = kilobytes = 0
    for member in family(pid):
        try:
            stat = Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split()
            status = Path(f"/proc/{member}/status").read_text()
        except OSError:
            continue
        ticks += sum(map(int, stat[11:15]))
        kilobytes += sum(int(line.split()[1]) for line in status.splitlines() if line.startswith("VmHWM"))
    return ticks / os.sysconf("SC_CLK_TCK"), kilobytes * 1024 / 1e6


def add_input(queue: Path, number: int, seeds: list[bytes]) -> None:
    """Writes two seeds in a row, half of the time cut short as a fuzzer would."""
    rng = random.Random(number)
    text = rng.choice(seeds) + rng.choice(seeds)
    if number % 2:
        text = text[: rng.randrange(len(text))]
    (queue / f"id:{number:06d},src:000000,op:havoc").write_bytes(b"/*%d*/" % number + text)


def await_question(server: socket.socket, campaign: "subprocess.Popen[bytes]") -> list[socket.socket]:
    """Returns the open connections once one has brought a question about code."""
    connections: list[socket.socket] = []
    server.settimeout(1)
    while campaign.poll() is None:
        try:
            connections.append(server.accept()[0])
        except TimeoutError:
            continue
        time.sleep(0.5)
        if b"BRANCH CONDITION" in connections[-1].recv(1 << 20):
            return connections
    sys.exit("branchflip ended early")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=int, default=50_000)
    parser.add_argument("--idle-seconds", type=int, default=30)
    parser.add_argument("--branchflip", default=str(ROOT / "bin/branchflip"))
    args = parser.parse_args()
    seeds = [path.read_bytes() for path in sorted((ROOT / "examples/duktape/corpus").iterdir())]

    with tempfile.TemporaryDirectory() as out, socket.create_server(("127.0.0.1", 0)) as server:
        queue = Path(out, "default/queue")
        queue.mkdir(parents=True)
        for number in range(args.inputs):
            add_input(queue, number, seeds)
        command = [args.branchflip, "fuzz", "--attach", "-o", out, "--config", str(ROOT / "configs/duktape.yaml")]
        command += ["--json", "--model", "silent", "--base-url", f"http://127.0.0.1:{server.getsockname()[1]}/v1"]
        command += ["--asks", "branch"]  # other asks would wait for their replies for good
        with subprocess.Popen(command, stdout=subprocess.PIPE, env={"PATH": os.defpath}) as campaign:
            try:
                connections = await_question(server, campaign)
                catching_up, started = usage(campaign.pid)[0], time.monotonic()
                later = args.idle_seconds * FINDS_PER_SECOND
                for number in range(args.inputs, args.inputs + later):
                    add_input(queue, number, seeds)
                    time.sleep(1 / FINDS_PER_SECOND)
                total, megabytes = usage(campaign.pid)
                idle_share = (total - catching_up) / (time.monotonic() - started)
            finally:
                campaign.send_signal(signal.SIGINT)
            stats = json.loads(campaign.communicate()[0])
        for connection in connections:
            connection.close()

    print(f"inputs measured   {stats['inputs']} of {args.inputs + later}")
    print(f"catching up       {catching_up:.1f} CPU seconds, {args.inputs / catching_up:.0f} inputs per CPU second")
    print(f"peak memory       {megabytes:.0f} MB")
    print(f"waiting           {idle_share:.1%} of a core, with {FINDS_PER_SECOND} new inputs a second")
    if stats["inputs"] != args.inputs + later or megabytes >= MOST_MEGABYTES or idle_share >= MOST_IDLE_SHARE:
        sys.exit(f"the goals are all inputs, under {MOST_MEGABYTES} MB and under {MOST_IDLE_SHARE:.0%}")


if __name__ == "__main__":
    main()
