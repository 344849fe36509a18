cmake_minimum_required(VERSION 3.16)
project(settings C)

add_library(settings settings.c)
target_include_directories(settings PUBLIC .)

# In a project of your own, `branchflip init` puts the module into cmake/branchflip/.
list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_SOURCE_DIR}/../../internal/builder/files/cmake")
include(Branchflip)
add_fuzz_test(settings_fuzzer settings_fuzzer.c)
target_link_libraries(settings_fuzzer PRIVATE settings)
