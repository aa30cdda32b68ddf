# The opcode tables come from LLVM's disassembler, which is asked about every opcode at build time.
add_executable(restep_isa_tables generator/families.cpp generator/probe.cpp generator/traits.cpp
                                 generator/main.cpp)
target_link_libraries(restep_isa_tables PRIVATE LLVM)
set_target_properties(restep_isa_tables PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(generated ${PROJECT_BINARY_DIR}/generated)
set(tables ${generated}/isa/opcodes.inc ${generated}/isa/tables.inc)
file(MAKE_DIRECTORY ${generated}/isa)
add_custom_command(OUTPUT ${tables} DEPENDS restep_isa_tables
                   COMMAND ${CMAKE_COMMAND} -E env ASAN_OPTIONS=detect_leaks=0
                           $<TARGET_FILE:restep_isa_tables> ${tables})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(restep_isa STATIC ${sources} ${tables})
target_include_directories(restep_isa SYSTEM PUBLIC ${generated})
target_link_libraries(restep_isa PUBLIC restep_support)
