# What the hook shares with `restep exec` and `restep doctor`.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(restep_hook_core STATIC ${sources})
target_link_libraries(restep_hook_core PUBLIC restep_embed restep_report)
file(RELATIVE_PATH libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(setup.cpp PROPERTIES
                            COMPILE_DEFINITIONS RESTEP_LIBDIR_FROM_BINDIR="${libdir}")
