# The fuzzer is not built by default. It has every library instrumented, and so is a second build of
# the project, in which RESTEP_FUZZ is on.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  return()
endif()

set(blank ${CMAKE_CURRENT_BINARY_DIR}/kernel.co)
add_custom_command(OUTPUT ${blank} DEPENDS kernel.s
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/clang --target=amdgcn-amd-amdhsa -mcpu=gfx1250
          ${CMAKE_CURRENT_SOURCE_DIR}/kernel.s -o ${blank})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(restep-fuzz EXCLUDE_FROM_ALL ${sources} ${blank})
target_compile_definitions(restep-fuzz PRIVATE BLANK_KERNEL="${blank}")
target_link_libraries(restep-fuzz PRIVATE restep_containers restep_decode restep_rewriter restep_verify)
target_link_options(restep-fuzz PRIVATE -fsanitize=fuzzer,address,undefined)
if(RESTEP_FUZZ)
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
