# Sources are found by their place, so adding a file needs no change here.
#
# Target            From                               Result, under build/
# dtrace (default)  src/cli/main.c                     bin/dtrace
# unstir (default)  src/cli/unstir/main.c              bin/unstir
# FOLDER            src/FOLDER/**.c                    a static library
# FOLDER_checked    the same, with ASan and UBSan      a static library
# dtrace_checked    the same                           tests/dtrace
# FOLDER_NAME_test  tests/unit/FOLDER/NAME_test.c      tests/unit/FOLDER/NAME_test
# FOLDER_tests      every test of that folder
# NAME_fuzz         tests/fuzz/NAME_fuzz.c             tests/fuzz/NAME_fuzz
# unit_tests        all tests and fuzz targets
# test_programs     tests/programs/NAME.c or .cc       tests/programs/NAME
# bench_programs    bench/programs/NAME.c              bench/programs/NAME
cmake_minimum_required(VERSION 3.25)
project(unstir VERSION 0.1.0 LANGUAGES C DESCRIPTION "DTrace for Linux, compiled straight to BPF")

include(cmake/flags.cmake)
include(cmake/generated.cmake)
include(cmake/libraries.cmake)

function(add_dtrace target flavour directory)
    add_executable(${target} ${ARGN} src/cli/main.c)
    link_folder(${target} cli "${flavour}")
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME dtrace RUNTIME_OUTPUT_DIRECTORY ${directory})
endfunction()

add_dtrace(dtrace "" bin)
add_dtrace(dtrace_checked _checked tests EXCLUDE_FROM_ALL)

add_executable(unstir src/cli/unstir/main.c)
link_folder(unstir cli "")
set_target_properties(unstir PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)

include(cmake/package.cmake)
include(cmake/tests.cmake)
include(cmake/net.cmake)
include(cmake/traced_programs.cmake)
include(cmake/recorded_programs.cmake)
include(cmake/debugged_programs.cmake)
