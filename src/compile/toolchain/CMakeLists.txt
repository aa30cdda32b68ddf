restep_library(toolchain restep_support LLVMTargetParser)
set_source_files_properties(tools.cpp PROPERTIES
                            COMPILE_DEFINITIONS "RESTEP_LLVM_TOOLS=\"${LLVM_TOOLS_BINARY_DIR}\"")
