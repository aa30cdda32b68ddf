# Two fuzzers, neither built by default. `fuzzer` has every library instrumented, and so is a second
# build of the project, in which RESTEP_FUZZ is on. `quick-fuzzer`, for CI, compiles only the readers
# and writers of files again, and takes the rest from this build.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  return()
endif()

set(blank ${CMAKE_CURRENT_BINARY_DIR}/kernel.co)
add_custom_command(OUTPUT ${blank} DEPENDS kernel.s
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/clang --target=amdgcn-amd-amdhsa -mcpu=gfx1250
          ${CMAKE_CURRENT_SOURCE_DIR}/kernel.s -o ${blank})

function(restep_fuzzer name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} EXCLUDE_FROM_ALL ${sources} ${blank})
  target_compile_definitions(${name} PRIVATE BLANK_KERNEL="${blank}")
  target_link_libraries(${name} PRIVATE ${ARGN} restep_containers restep_mc restep_rewrite)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer,address,undefined)
endfunction()

if(RESTEP_FUZZ)
  restep_fuzzer(restep-fuzz)
  return()
endif()

set(folder ${PROJECT_BINARY_DIR}/fuzzer-build)
add_custom_target(fuzzer USES_TERMINAL VERBATIM
  COMMAND ${CMAKE_COMMAND} -S ${PROJECT_SOURCE_DIR} -B ${folder} -G Ninja --log-level=WARNING
          -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
          -DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}
          -DCMAKE_BUILD_TYPE=Fuzz -DCMAKE_CXX_FLAGS_FUZZ=-O1 -DBUILD_TESTING=OFF
          -DRESTEP_FUZZ=ON -DRESTEP_SANITIZE=address,undefined
  COMMAND ${CMAKE_COMMAND} --build ${folder} --target restep-fuzz
  COMMAND ${CMAKE_COMMAND} -E copy ${folder}/bin/restep-fuzz ${CMAKE_CURRENT_BINARY_DIR}/fuzzer)

file(GLOB_RECURSE formats CONFIGURE_DEPENDS ../src/containers/*.cpp ../src/object/*.cpp)
add_library(instrumented_formats OBJECT EXCLUDE_FROM_ALL ${formats})
target_link_libraries(instrumented_formats PRIVATE restep_containers)
target_compile_options(instrumented_formats PUBLIC -O0 -g1 -D_GLIBCXX_ASSERTIONS
                       -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
target_precompile_headers(instrumented_formats PRIVATE <algorithm> <map> <llvm/BinaryFormat/ELF.h>
                          ../src/support/image.h)
# clang-tidy would check each of these files twice.
set_target_properties(instrumented_formats PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

restep_fuzzer(quick-fuzzer instrumented_formats)
set_target_properties(quick-fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
