# Answers find_package(cifuzz), so that a project set up for cifuzz builds as it is.
include("${CMAKE_CURRENT_LIST_DIR}/../cmake/Branchflip.cmake")

macro(enable_fuzz_testing)
endmacro()
