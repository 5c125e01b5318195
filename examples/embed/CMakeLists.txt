cmake_minimum_required(VERSION 3.24)
project(denoise LANGUAGES C)

find_package(gradpipe 0.1 REQUIRED)
add_executable(denoise denoise.c)
target_link_libraries(denoise PRIVATE gradpipe::gradpipe)
add_executable(gradient gradient.c)
target_link_libraries(gradient PRIVATE gradpipe::gradpipe)
