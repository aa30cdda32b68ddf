restep_library(toolchain restep_support LLVMTargetParser)
set(tools ${LLVM_TOOLS_BINARY_DIR})
if(RESTEP_CONDA) # That LLVM does not go with the program.
  set(tools /usr/lib/llvm-22/bin)
endif()
set_source_files_properties(tools.cpp PROPERTIES
                            COMPILE_DEFINITIONS "RESTEP_LLVM_TOOLS=\"${tools}\"")
