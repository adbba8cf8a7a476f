# `cmake --install` and the Debian package.

include(GNUInstallDirs)

# Old scripts name /usr/sbin/dtrace, and Debian's systemtap-sdt-dev owns /usr/bin/dtrace.
install(TARGETS dtrace DESTINATION ${CMAKE_INSTALL_SBINDIR})

find_program(GZIP gzip REQUIRED)
set(manual ${generated}/dtrace.8.gz)
add_custom_command(OUTPUT ${manual}
    COMMAND ${GZIP} -9nc ${PROJECT_SOURCE_DIR}/man/dtrace.8 > ${manual}
    DEPENDS man/dtrace.8
    VERBATIM)
add_custom_target(manual ALL DEPENDS ${manual})
install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)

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
kernel headers or daemon.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS cpp) # for dtrace -C
include(CPack)
