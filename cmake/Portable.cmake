# A build that needs nothing of the system but glibc 2.28. RESTEP_CONDA names the environment that
# packaging/environment.yml describes.
#
# What comes as a static library is linked in. The rest is copied to lib/restep under names of our
# own, so that it never stands in for a library that the host process has, or the other way round.

set(conda_lib ${RESTEP_CONDA}/lib)
list(PREPEND CMAKE_PREFIX_PATH ${RESTEP_CONDA})
set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "")

# conda's own settings would put the environment on the search path of all that we ship.
set(conda_flags --no-default-config
                --sysroot=${RESTEP_CONDA}/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu/sysroot)
add_compile_options(${conda_flags} -isystem${RESTEP_CONDA}/include)
add_link_options(${conda_flags} -L${conda_lib} -pthread)
link_libraries(${CMAKE_DL_LIBS})
# These headers are older than the hint, which a kernel that lacks it declines.
add_compile_definitions(MADV_POPULATE_READ=22 MADV_POPULATE_WRITE=23)

set(ZLIB_LIBRARY ${conda_lib}/libz.a CACHE FILEPATH "")
set(LIBLZMA_LIBRARY ${conda_lib}/liblzma.a CACHE FILEPATH "")
add_library(zstd::libzstd_shared STATIC IMPORTED) # The name by which LLVM asks for it.
set_property(TARGET zstd::libzstd_shared PROPERTY IMPORTED_LOCATION ${conda_lib}/libzstd.a)
set(CMAKE_DISABLE_FIND_PACKAGE_zstd ON)

set(bundle ${PROJECT_BINARY_DIR}/lib/restep)
file(MAKE_DIRECTORY ${bundle})

# restep_bundle(LIBRARY [FILE]) copies LIBRARY. One that is opened at run time keeps its FILE name.
function(restep_bundle library)
  string(REGEX REPLACE "^lib" "librestep_" name ${library})
  set(copy ${bundle}/${name})
  if(ARGN)
    set(copy ${bundle}/${ARGN})
  endif()
  if(${conda_lib}/${library} IS_NEWER_THAN ${copy})
    execute_process(COMMAND ${RESTEP_CONDA}/bin/llvm-strip --strip-debug ${conda_lib}/${library}
                            -o ${copy} COMMAND_ERROR_IS_FATAL ANY)
    # The C++ library's versions are renamed with it, or auditwheel takes them for the system's.
    execute_process(COMMAND env LC_ALL=C sed -i "s/GLIBCXX_3/RESTEPX_3/g; s/CXXABI_1/RESTEP_1/g" ${copy}
                    COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${RESTEP_CONDA}/bin/patchelf --set-soname ${name}
                            --replace-needed libstdc++.so.6 librestep_stdc++.so.6
                            --replace-needed libgcc_s.so.1 librestep_gcc_s.so.1 ${copy}
                    COMMAND_ERROR_IS_FATAL ANY)
  endif()
  install(FILES ${copy} DESTINATION ${CMAKE_INSTALL_LIBDIR}/restep COMPONENT runtime)
endfunction()

restep_bundle(libbz2.so libbz2.so.1)
restep_bundle(libsqlite3.so.0)
set(LIBSQLITE ${bundle}/librestep_sqlite3.so.0 CACHE FILEPATH "")
restep_bundle(libz3.so libz3.so.4)
# Only Z3 needs these two.
restep_bundle(libstdc++.so.6)
restep_bundle(libgcc_s.so.1)

# The tests and the generators also use the environment's shared libraries.
set(CMAKE_BUILD_RPATH ${bundle} ${conda_lib})
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib/restep)

function(restep_carry_runtime)
  foreach(target restep-build restep_passes hotswap-rewrite)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
                        LINKER:--exclude-libs,libstdc++.a)
  endforeach()
endfunction()
cmake_language(DEFER CALL restep_carry_runtime)
