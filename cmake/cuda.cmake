# Turns on the CUDA back end if there is a toolkit. Leaves CMAKE_CUDA_COMPILER false if there is none.
include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "No CUDA toolkit: building the CPU back end alone")
  return()
endif()

# Code for sm_X0 runs on every sm_Xy, and the newest PTX on GPUs yet to come.
if(GRADPIPE_ALL_GPUS)
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --list-gpu-code OUTPUT_VARIABLE known COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" known "${known}")
  list(SORT known COMPARE NATURAL)
  list(GET known -1 newest)
  list(FILTER known INCLUDE REGEX "^(75|[89]0|[0-9][0-9]0)$")
  list(REMOVE_ITEM known ${newest})
  list(TRANSFORM known APPEND -real)
  set(CMAKE_CUDA_ARCHITECTURES ${known} ${newest})
endif()

# Otherwise for this machine's GPUs. Without any, as on a login node: for the A100 and the H100, as PTX with
# tensor-core paths for later ones, and as PTX without them for sm_75.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE capabilities ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" capabilities "${capabilities}")
  string(REPLACE "." "" capabilities "${capabilities}")
  list(REMOVE_DUPLICATES capabilities)
  if(NOT capabilities)
    set(capabilities 75-virtual 80-real 90)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES "${capabilities}" CACHE STRING "GPU architectures to compile for")
endif()

set(CMAKE_CUDA_STANDARD 17)
enable_language(CUDA)
find_package(CUDAToolkit 12.1 REQUIRED)
set(cuda_options --extended-lambda $<$<BOOL:${GRADPIPE_WERROR}>:--Werror=all-warnings>)
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:${cuda_options}>")
