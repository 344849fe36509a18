language: c
main_repo: https://example.org/pairs.git
sanitizers: [address]
