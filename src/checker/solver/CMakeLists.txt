# Only Z3's headers: the library is opened when a proof first needs it.
find_path(Z3_INCLUDE_DIR z3.h REQUIRED)
restep_library(solver restep_verify ${CMAKE_DL_LIBS})
target_include_directories(restep_solver SYSTEM PRIVATE ${Z3_INCLUDE_DIR})
