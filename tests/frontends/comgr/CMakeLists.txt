find_library(COMGR_LIBRARY amd_comgr HINTS /opt/rocm/lib REQUIRED)
find_path(COMGR_INCLUDE_DIR NAMES amd_comgr/amd_comgr.h amd_comgr.h HINTS /opt/rocm/include REQUIRED)

add_executable(comgr_client client.c)
target_include_directories(comgr_client SYSTEM PRIVATE ${COMGR_INCLUDE_DIR})
target_link_libraries(comgr_client PRIVATE restep_comgr)
set_target_properties(comgr_client PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

restep_test(comgr restep_comgr restep_emulator ${CMAKE_DL_LIBS})
target_compile_definitions(comgr_test PRIVATE REAL_COMGR="${COMGR_LIBRARY}")
add_dependencies(comgr_test comgr_client hotswap-rewrite restep)
