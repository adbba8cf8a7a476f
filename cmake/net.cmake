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
