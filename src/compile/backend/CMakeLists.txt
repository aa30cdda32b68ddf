file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(restep-build ${sources})
set(llvm LLVM)
if(RESTEP_CONDA)
  set(llvm LLVMAMDGPUAsmParser LLVMAMDGPUCodeGen LLVMIRReader LLVMLinker LLVMPasses)
endif()
# The shared LLVM comes first, so that nothing is taken from the static parts that the rest names.
target_link_libraries(restep-build PRIVATE ${llvm} restep_ir restep_inspect)
