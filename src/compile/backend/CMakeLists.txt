file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(restep-build ${sources})
# The shared LLVM comes first, so that nothing is taken from the static parts that the rest names.
target_link_libraries(restep-build PRIVATE LLVM restep_ir restep_inspect)
