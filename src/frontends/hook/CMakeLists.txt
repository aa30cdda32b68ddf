# What the hook shares with `restep exec` and `restep doctor`.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(restep_hook_core STATIC ${sources})
target_link_libraries(restep_hook_core PUBLIC restep_common restep_report)
file(RELATIVE_PATH libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(setup.cpp PROPERTIES
                            COMPILE_DEFINITIONS RESTEP_LIBDIR_FROM_BINDIR="${libdir}")
set_source_files_properties(journal.cpp PROPERTIES
                            COMPILE_DEFINITIONS RESTEP_VERSION="${PROJECT_VERSION}")

file(GLOB sources CONFIGURE_DEPENDS library/*.cpp)
restep_shared_library(restep_hook ${CMAKE_CURRENT_SOURCE_DIR}/library/exports.map ${sources})
target_link_libraries(restep_hook PRIVATE restep_hook_core restep_checked)

# `restep exec` puts this folder on the search path; see setup.cpp.
set(links ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/restep/hook)
file(MAKE_DIRECTORY ${links})
foreach(name librestep_hook.so libhsa_hotswap_rocjitsu.so)
  file(CREATE_LINK ../../librestep_hook.so ${links}/${name} SYMBOLIC)
endforeach()
