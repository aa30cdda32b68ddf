restep_library(rewrite restep_layout)
