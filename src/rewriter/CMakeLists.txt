restep_library(rewriter restep_elf restep_isa restep_target)

file(GLOB errata CONFIGURE_DEPENDS errata/*)
set(explanations ${PROJECT_BINARY_DIR}/generated/explanations.inc)
add_custom_command(OUTPUT ${explanations} DEPENDS ${errata} ../target/rules.def
                   COMMAND ${CMAKE_COMMAND} -DOUTPUT=${explanations}
                           -P ${CMAKE_CURRENT_SOURCE_DIR}/errata/explanations.cmake)
target_sources(restep_rewriter PRIVATE ${explanations})
