# usage: cmake -DASSEMBLER=llvm-mc -DLINKER=ld.lld -DOUTPUT=FILE -P embed.cmake
#
# Makes a linked object of each `.ifdef` in the .s files here, and writes them all as the rows of a
# C++ table.

set(rows "")
file(GLOB sources ${CMAKE_CURRENT_LIST_DIR}/*.s)
foreach(source ${sources})
  file(STRINGS ${source} names REGEX "^\\.ifdef ")
  list(TRANSFORM names REPLACE "^\\.ifdef " "")
  foreach(name ${names})
    execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
      ${ASSEMBLER} -triple=amdgcn-amd-amdhsa -mcpu=gfx1250 -filetype=obj --defsym=${name}=1
      -I ${CMAKE_CURRENT_LIST_DIR} ${source} -o ${OUTPUT}.o)
    execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
      ${LINKER} -shared --discard-all ${OUTPUT}.o -o ${OUTPUT}.co)
    file(READ ${OUTPUT}.co digits HEX)
    file(SIZE ${OUTPUT}.co size)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes ${digits})
    string(REPLACE "_" "-" name ${name})
    string(APPEND rows "{\"${name}\", {\"${bytes}\", ${size}}},\n")
  endforeach()
endforeach()
file(REMOVE ${OUTPUT}.o ${OUTPUT}.co)
file(WRITE ${OUTPUT} "${rows}")
