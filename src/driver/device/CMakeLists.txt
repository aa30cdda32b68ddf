restep_library(device restep_containers restep_emulator restep_report restep_rewriter ${CMAKE_DL_LIBS})

# The self-test's probes are assembled now, so that running them needs no tools.
find_program(RESTEP_ASSEMBLER llvm-mc HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
find_program(RESTEP_LINKER NAMES ld.lld ld.lld-22 HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
file(GLOB probes CONFIGURE_DEPENDS selftest/probes/*)
set(table ${CMAKE_CURRENT_BINARY_DIR}/probe_objects.inc)
add_custom_command(OUTPUT ${table} DEPENDS ${probes}
                   COMMAND ${CMAKE_COMMAND} -DASSEMBLER=${RESTEP_ASSEMBLER} -DLINKER=${RESTEP_LINKER}
                           -DOUTPUT=${table} -P ${CMAKE_CURRENT_SOURCE_DIR}/selftest/probes/embed.cmake)
target_sources(restep_device PRIVATE ${table})
target_include_directories(restep_device SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
