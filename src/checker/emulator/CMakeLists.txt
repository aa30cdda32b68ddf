restep_library(emulator restep_decode restep_elf restep_support)
# A product and a sum must round twice unless the instruction fuses them.
target_compile_options(restep_emulator PRIVATE -ffp-contract=off -fno-math-errno)
# Vectorised, an unsigned conversion is a subtraction, which gives -0 for 0 when rounding down.
set_source_files_properties(families/convert.cpp PROPERTIES COMPILE_OPTIONS -frounding-math)
