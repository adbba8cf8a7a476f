# The packet engine: its probes' header, which our own dtrace writes, and its programs for tests.

# The header is replaced only if it differs, so a change to dtrace does not compile the engine again.
set(probes ${generated}/net/unstir_probes.h)
file(MAKE_DIRECTORY ${generated}/net/new)
add_custom_command(OUTPUT ${probes}
    COMMAND dtrace -h -C -I ${PROJECT_SOURCE_DIR}/src -s ${PROJECT_SOURCE_DIR}/src/net/engine/probes.d
        -o ${generated}/net/new/unstir_probes.h
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${generated}/net/new/unstir_probes.h ${probes}
    DEPENDS dtrace src/net/engine/probes.d src/net/engine/types.h
    VERBATIM)
add_custom_target(net_probes DEPENDS ${probes})

find_library(LIBMNL mnl REQUIRED)
foreach(target net net_checked)
    add_dependencies(${target} net_probes)
    target_include_directories(${target} SYSTEM PRIVATE ${generated}/net)
    target_link_libraries(${target} INTERFACE ${LIBMNL})
endforeach()

# Programs that drive an engine without devices, through the unit tests' rig.
add_library(net_rig OBJECT EXCLUDE_FROM_ALL tests/unit/net/rig.c tests/unit/net/frames.c)
target_link_libraries(net_rig PRIVATE flags)
set_target_properties(net_rig PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

function(add_rigged group directory target)
    add_executable(${target} EXCLUDE_FROM_ALL ${ARGN} $<TARGET_OBJECTS:net_rig>)
    link_folder(${target} net "")
    set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${directory})
    add_dependencies(${group} ${target})
endfunction()

add_rigged(bench_programs bench/programs net_hits bench/programs/net/net_hits.c)
file(GLOB engine_sources CONFIGURE_DEPENDS src/net/engine/*.c)
add_rigged(bench_programs bench/programs net_hits_without_probes
    bench/programs/net/net_hits.c ${engine_sources})
target_compile_definitions(net_hits_without_probes PRIVATE WITHOUT_PROBES)
target_include_directories(net_hits_without_probes SYSTEM PRIVATE ${generated}/net)
set_target_properties(net_hits_without_probes PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_rigged(test_programs tests/programs net_million tests/programs/net/net_million.c)
target_link_libraries(net_packets_fuzz PRIVATE net_support)
link_folder(net_packets_fuzz net _checked)

# The unit names the program by its path, which is known only when the prefix is.
install(CODE "
    set(program \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_BINDIR}/unstir\")
    configure_file(${PROJECT_SOURCE_DIR}/etc/unstir-net.service.in ${generated}/unstir-net.service @ONLY)")
install(FILES ${generated}/unstir-net.service DESTINATION lib/systemd/system)
install(FILES etc/net.conf DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
