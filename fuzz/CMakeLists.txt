# The fuzzer needs every library built again with instrumentation, so the target `fuzzer` makes a
# second build of the project, in which RESTEP_FUZZ is on.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(libraries restep_containers restep_mc restep_rewrite)
set(blank ${CMAKE_CURRENT_BINARY_DIR}/kernel.co)
add_compile_definitions(BLANK_KERNEL="${blank}")

if(RESTEP_FUZZ)
  add_custom_command(OUTPUT ${blank} DEPENDS kernel.s
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/clang --target=amdgcn-amd-amdhsa -mcpu=gfx1250
            ${CMAKE_CURRENT_SOURCE_DIR}/kernel.s -o ${blank})
  add_executable(restep-fuzz ${sources} ${blank})
  target_link_libraries(restep-fuzz PRIVATE ${libraries})
  target_link_options(restep-fuzz PRIVATE -fsanitize=fuzzer)
  # Without optimisation, most of the time goes to parsing the same headers.
  if(CMAKE_CXX_FLAGS_FUZZ STREQUAL "-O0")
    target_precompile_headers(restep_support PRIVATE <algorithm> <map> <numeric> <variant>
      <llvm/ADT/DenseMap.h> <llvm/ADT/DenseSet.h> <llvm/ADT/SmallString.h> <llvm/BinaryFormat/ELF.h>
      ${PROJECT_SOURCE_DIR}/src/support/image.h)
    foreach(name analysis containers hazards isa layout mc object rewrite rules)
      target_precompile_headers(restep_${name} REUSE_FROM restep_support)
    endforeach()
  endif()
  return()
endif()

# Never built: it tells clang-tidy and editors how to read the sources.
add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(fuzz_sources PRIVATE ${libraries})

function(restep_fuzz_build target optimisation)
  set(folder ${PROJECT_BINARY_DIR}/${target}-build)
  add_custom_target(${target} USES_TERMINAL VERBATIM
    COMMAND ${CMAKE_COMMAND} -S ${PROJECT_SOURCE_DIR} -B ${folder} -G Ninja --log-level=WARNING
            -DCMAKE_CXX_COMPILER=${LLVM_TOOLS_BINARY_DIR}/clang++
            -DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}
            -DCMAKE_BUILD_TYPE=Fuzz -DCMAKE_CXX_FLAGS_FUZZ=${optimisation} -DBUILD_TESTING=OFF
            -DRESTEP_FUZZ=ON -DRESTEP_SANITIZE=address,undefined
    COMMAND ${CMAKE_COMMAND} --build ${folder} --target restep-fuzz)
endfunction()

restep_fuzz_build(fuzzer -O1)
# Builds in a fraction of the time, for a short pass.
restep_fuzz_build(quick-fuzzer -O0)
