# The fuzzer needs every library built again with instrumentation, so the target `fuzzer` makes a
# second build of the project, in which RESTEP_FUZZ is on.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(libraries restep_containers restep_object)

if(RESTEP_FUZZ)
  add_executable(restep-fuzz ${sources})
  target_link_libraries(restep-fuzz PRIVATE ${libraries})
  target_link_options(restep-fuzz PRIVATE -fsanitize=fuzzer)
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
