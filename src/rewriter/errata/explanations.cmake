# usage: cmake -DOUTPUT=FILE -P explanations.cmake
#
# Writes the comment that opens each erratum's file as a string, in the order of the rules, so that
# `restep rules NAME` and the source cannot disagree.

file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/../../target/rules.def rules REGEX "^RULE")
list(TRANSFORM rules REPLACE ".*\"(.*)\".*" "\\1")
set(strings "")
foreach(rule ${rules})
  file(READ ${CMAKE_CURRENT_LIST_DIR}/${rule}.cpp source)
  string(REGEX MATCH "^(//[^\n]*\n)+" comment "${source}")
  string(REGEX REPLACE "\n// ?" "\n" text "\n${comment}")
  string(SUBSTRING "${text}" 1 -1 text)
  string(APPEND strings "R\"text(${text})text\",\n")
endforeach()
file(WRITE ${OUTPUT}.new "${strings}")
file(COPY_FILE ${OUTPUT}.new ${OUTPUT} ONLY_IF_DIFFERENT)
