# Each source file here is one program, for `make bench` to run.
function(restep_bench name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endfunction()

restep_bench(decode_baseline restep_elf LLVMAMDGPUDisassembler LLVMAMDGPUDesc LLVMAMDGPUInfo)
restep_bench(emulator_speed restep_emulator)
