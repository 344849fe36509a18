# Fuzz tests for CMake 3.16 or later. Part of branchflip, Apache-2.0.
#
#   include(cmake/branchflip/Branchflip.cmake)
#   add_fuzz_test(parse_fuzzer parse_fuzzer.c)
#   target_link_libraries(parse_fuzzer PRIVATE my_library)
#
# `branchflip build` and OSS-Fuzz link a fuzz test with a fuzzing engine. Any other build, with any
# compiler, links it with replayer.c and has CTest run it as NAME_regression_test: on its findings,
# and on the seeds in NAME_seed_corpus/ and NAME_inputs/, beside its sources or its CMakeLists.txt.
include_guard(GLOBAL)
enable_testing()

set(BRANCHFLIP_ENGINE "$ENV{LIB_FUZZING_ENGINE}" CACHE STRING "What links a fuzzing engine; empty for regression tests")
set_property(GLOBAL PROPERTY BRANCHFLIP_MODULE_DIR "${CMAKE_CURRENT_LIST_DIR}")

function(add_fuzz_test name)
  if(NOT ARGN)
    message(FATAL_ERROR "add_fuzz_test(${name}) needs source files, as in add_fuzz_test(${name} ${name}.c)")
  endif()
  add_executable("${name}" ${ARGN})
  if(BRANCHFLIP_ENGINE)
    # Unlike target_link_libraries, this leaves the choice of that command's signature to the project.
    set_property(TARGET "${name}" APPEND PROPERTY LINK_LIBRARIES "${BRANCHFLIP_ENGINE}")
    return()
  endif()

  get_property(module GLOBAL PROPERTY BRANCHFLIP_MODULE_DIR)
  target_sources("${name}" PRIVATE "${module}/replayer.c")
  set_source_files_properties("${module}/replayer.c" PROPERTIES COMPILE_OPTIONS -w)
  if(NOT CMAKE_C_COMPILER_LOADED)
    set_source_files_properties("${module}/replayer.c" PROPERTIES LANGUAGE CXX)
  endif()

  set(patterns "")
  foreach(source IN LISTS ARGN ITEMS CMakeLists.txt)
    get_filename_component(source "${source}" ABSOLUTE)
    get_filename_component(directory "${source}" DIRECTORY)
    list(APPEND patterns "${directory}/${name}_seed_corpus" "${directory}/${name}_inputs")
  endforeach()
  list(REMOVE_DUPLICATES patterns)
  file(GLOB inputs CONFIGURE_DEPENDS ${patterns})
  file(GLOB records CONFIGURE_DEPENDS "${CMAKE_SOURCE_DIR}/.branchflip/findings/*/finding.json")
  foreach(record IN LISTS records)
    file(READ "${record}" text)
    if(text MATCHES "\"target\": *\"([^\"]*)\"" AND CMAKE_MATCH_1 STREQUAL name)
      get_filename_component(directory "${record}" DIRECTORY)
      list(APPEND inputs "${directory}/input")
    endif()
  endforeach()
  add_test(NAME "${name}_regression_test" COMMAND "${name}" ${inputs})
  set_tests_properties("${name}_regression_test" PROPERTIES LABELS fuzz)
endfunction()
