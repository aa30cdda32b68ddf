restep_library(emulator restep_mc restep_object restep_support)
# A product and a sum must round twice unless the instruction fuses them.
target_compile_options(restep_emulator PRIVATE -ffp-contract=off -fno-math-errno)
