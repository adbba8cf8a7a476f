# Programs for the pid and USDT tests and benchmarks, which must be linked in several ways.

enable_language(CXX)
set(traced ${PROJECT_SOURCE_DIR}/tests/programs/user)
set(app_probes ${generated}/app_probes.h)
add_custom_command(OUTPUT ${app_probes}
    COMMAND dtrace -h -s ${traced}/app.d -o ${app_probes}
    DEPENDS dtrace ${traced}/app.d
    VERBATIM)
add_custom_target(app_probes DEPENDS ${app_probes})

function(add_traced target)
    target_link_libraries(${target} PRIVATE flags_common pthread)
    target_include_directories(${target} SYSTEM PRIVATE ${generated})
    target_compile_options(${target} PRIVATE -O2 -g)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON
        RUNTIME_OUTPUT_DIRECTORY tests/programs LIBRARY_OUTPUT_DIRECTORY tests/programs)
    add_dependencies(${target} app_probes)
    add_dependencies(test_programs ${target})
endfunction()

foreach(target app app_fixed app_static)
    add_executable(${target} ${traced}/app.c)
    add_traced(${target})
endforeach()
set_target_properties(app PROPERTIES BUILD_RPATH "$ORIGIN")
target_compile_options(app_fixed PRIVATE -fno-pie)
target_link_options(app_fixed PRIVATE -no-pie)
target_compile_definitions(app_static PRIVATE IS_STATIC)
target_link_options(app_static PRIVATE -static)
set_target_properties(app_fixed app_static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

target_include_directories(bench_programs_call_loop SYSTEM PRIVATE ${generated})
add_dependencies(bench_programs_call_loop app_probes)

add_library(plugin SHARED ${traced}/plugin.c)
set_target_properties(plugin PROPERTIES SOVERSION 1)
add_executable(ways_out ${traced}/ways_out.c)
add_executable(throws ${traced}/throws.cc)
add_executable(fragile ${traced}/fragile.c)
add_executable(preempts ${traced}/preempts.c)
foreach(target plugin ways_out throws fragile preempts)
    add_traced(${target})
endforeach()
