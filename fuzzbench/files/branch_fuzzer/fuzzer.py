# Licensed under the Apache License, Version 2.0:
# http://www.apache.org/licenses/LICENSE-2.0
"""Integration code for aflplusplus_branchflip with R1-Fuzz's one kind of ask."""

from fuzzers.aflplusplus_branchflip import fuzzer as branchflip_fuzzer


def build() -> None:
    """Builds the benchmark as aflplusplus_branchflip does."""
    branchflip_fuzzer.build()


def fuzz(input_corpus: str, output_corpus: str, target_binary: str) -> None:
    """Runs aflplusplus_branchflip, which asks only about single branches."""
    branchflip_fuzzer.fuzz(input_corpus, output_corpus, target_binary,
                           ['--asks', 'branch'])
