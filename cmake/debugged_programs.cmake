# Programs for the tests of debugging, as tests/programs/debugged/NAME. Unoptimized, so that each
# line and variable is there for gdb.

set(folder tests/programs/debugged)
add_executable(debugged_ledger EXCLUDE_FROM_ALL ${folder}/ledger.c)
add_executable(debugged_subjects EXCLUDE_FROM_ALL ${folder}/subjects.c)
add_executable(debugged_subjects_static EXCLUDE_FROM_ALL ${folder}/subjects.c)
add_library(debugged_plugin MODULE EXCLUDE_FROM_ALL ${folder}/plugin.c)
target_link_options(debugged_subjects_static PRIVATE -static LINKER:--no-warnings)
set_target_properties(debugged_subjects_static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_custom_target(debugged_programs)
add_dependencies(test_programs debugged_programs)
foreach(name ledger subjects subjects_static plugin)
    target_link_libraries(debugged_${name} PRIVATE flags_common)
    target_compile_options(debugged_${name} PRIVATE -O0 -g)
    set_target_properties(debugged_${name} PROPERTIES OUTPUT_NAME ${name} PREFIX ""
        RUNTIME_OUTPUT_DIRECTORY ${folder} LIBRARY_OUTPUT_DIRECTORY ${folder})
    add_dependencies(debugged_programs debugged_${name})
endforeach()
