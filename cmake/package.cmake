# `cmake --install` and the Debian package.

include(GNUInstallDirs)

# Old scripts name /usr/sbin/dtrace, and Debian's systemtap-sdt-dev owns /usr/bin/dtrace.
install(TARGETS dtrace DESTINATION ${CMAKE_INSTALL_SBINDIR})
install(TARGETS unstir DESTINATION ${CMAKE_INSTALL_BINDIR})

find_program(GZIP gzip REQUIRED)
foreach(page dtrace.8 unstir.1 unstir-record.1 unstir-net.8)
    set(manual ${generated}/${page}.gz)
    add_custom_command(OUTPUT ${manual}
        COMMAND ${GZIP} -9nc ${PROJECT_SOURCE_DIR}/man/${page} > ${manual}
        DEPENDS man/${page}
        VERBATIM)
    string(REGEX MATCH "[0-9]$" section ${page})
    install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
    list(APPEND manuals ${manual})
endforeach()
add_custom_target(manual ALL DEPENDS ${manuals})

install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
install(DIRECTORY tools DESTINATION ${CMAKE_INSTALL_DATADIR}/${PROJECT_NAME}
    USE_SOURCE_PERMISSIONS OPTIONAL)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The unstir developers")
set(CPACK_PACKAGE_DESCRIPTION
    "A dtrace that runs D scripts on a stock Linux kernel. It needs no compiler,
kernel headers or daemon. With it come a packet engine for virtual networks,
and a recorder whose replays can be debugged backwards and traced.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libdw1, libpcap0.8") # loaded only when they are needed
# For dtrace -C, unstir replay --gdb and unstir net lab.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "cpp, gdb, iproute2")
include(CPack)
