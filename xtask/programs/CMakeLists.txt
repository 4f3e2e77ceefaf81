# Builds the C files of this directory, one by one, into `program`.
cmake_minimum_required(VERSION 3.16)
project(program C)
file(GLOB sources *.c)
add_executable(program ${sources})
target_compile_options(program PRIVATE -w)
target_link_libraries(program m)
