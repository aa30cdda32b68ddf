# What `make install` and the packages ship. Every path within it is relative, so it can be moved.

include(CMakePackageConfigHelpers)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(generated ${PROJECT_BINARY_DIR}/packaging)

# Programs and libraries.
file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET hotswap-rewrite APPEND PROPERTY INSTALL_RPATH $ORIGIN/${libdir_from_bindir})
# The wheel has only the component `runtime`.
add_custom_target(runtime DEPENDS restep restep-build restep_hook restep_api)
install(TARGETS restep restep-build restep_hook COMPONENT runtime)
install(TARGETS hotswap-rewrite)
install(TARGETS restep_passes DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/restep/hook
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/restep COMPONENT runtime)
install(TARGETS restep_api EXPORT restep COMPONENT runtime
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS restep_comgr EXPORT restep INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)

# The CMake package and the pkg-config file.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/restep)
install(EXPORT restep NAMESPACE restep:: FILE restep-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(${generated}/restep-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${generated}/restep-config-version.cmake DESTINATION ${package_dir})
file(RELATIVE_PATH includedir_from_libdir
     ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${packaging}/restep.pc.in ${generated}/restep.pc @ONLY)
install(FILES ${generated}/restep.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# Documentation.
add_custom_command(OUTPUT ${generated}/restep.1
  COMMAND ${packaging}/make-man-page $<TARGET_FILE:restep> ${generated}/restep.1
  DEPENDS restep ${packaging}/make-man-page ${packaging}/restep.1.in)
add_custom_target(man_page ALL DEPENDS ${generated}/restep.1)
add_custom_target(shipped DEPENDS runtime hotswap-rewrite restep_passes man_page)
install(FILES ${generated}/restep.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${packaging}/restep.bash RENAME restep
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES README.md TYPE DOC OPTIONAL)
install(FILES LICENSE ${packaging}/NOTICES.md TYPE DOC)
install(DIRECTORY docs examples ${packaging}/licenses TYPE DOC USE_SOURCE_PERMISSIONS
        PATTERN __pycache__ EXCLUDE)

# Packages.
execute_process(COMMAND getconf GNU_LIBC_VERSION OUTPUT_VARIABLE libc)
string(REGEX MATCH "[0-9.]+" libc "${libc}")
set(CPACK_GENERATOR TGZ DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_CONTACT "The restep developers")
set(CPACK_PACKAGE_FILE_NAME restep-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Checks, rewrites and verifies AMD GPU code, ahead of time or as ROCr loads it.")
# Listed by hand, because dpkg-shlibdeps would make LLVM a requirement for all of restep.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libbz2-1.0, libc6 (>= ${libc}), libgcc-s1, liblzma5, libstdc++6, libzstd1, zlib1g")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "clang-22, libllvm22, lld-22")
if(RESTEP_CONDA)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28)")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "clang-22, lld-22")
  # There may be no dpkg to ask.
  string(REPLACE x86_64 amd64 architecture ${CMAKE_SYSTEM_PROCESSOR})
  string(REPLACE aarch64 arm64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${architecture})
endif()
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${packaging}/triggers)
include(CPack)
