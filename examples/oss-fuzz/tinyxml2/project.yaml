language: c++
main_repo: https://github.com/leethomason/tinyxml2.git
sanitizers: [address, undefined]
