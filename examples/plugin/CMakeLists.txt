cmake_minimum_required(VERSION 3.24)
project(afterglow LANGUAGES C)

find_package(gradpipe 0.1 REQUIRED)

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 75) # with its PTX, which later GPUs compile for themselves
  endif()
  enable_language(CUDA)
  set(cuda_sources afterglow.cu)
endif()

add_library(afterglow MODULE afterglow.c ${cuda_sources})
set_target_properties(afterglow PROPERTIES PREFIX "")
target_link_libraries(afterglow PRIVATE gradpipe::plugin)
target_compile_definitions(afterglow PRIVATE WITH_CUDA=$<BOOL:${CMAKE_CUDA_COMPILER}>)
