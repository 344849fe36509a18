language: c
main_repo: https://github.com/DaveGamble/cJSON.git
sanitizers: [address, undefined]
