# A project of its own, which uses an installed restep:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(restep_example LANGUAGES C)

find_package(restep 0.1 REQUIRED)
add_executable(rewrite rewrite.c)
target_link_libraries(rewrite PRIVATE restep::restep)
