# Programs for the tests of recording, as tests/programs/recorded/NAME.

add_programs(recorded_programs tests/programs/recorded)
add_dependencies(test_programs recorded_programs)

add_executable(sources_static EXCLUDE_FROM_ALL tests/programs/recorded/sources.c)
target_link_libraries(sources_static PRIVATE flags_common -static)
set_target_properties(sources_static PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY tests/programs/recorded EXPORT_COMPILE_COMMANDS OFF)
add_dependencies(recorded_programs sources_static)
