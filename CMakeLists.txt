cmake_minimum_required(VERSION 3.24)
project(gradpipe VERSION 0.2.0 DESCRIPTION "A workflow engine for scientific reconstruction" LANGUAGES C CXX)

option(GRADPIPE_CUDA "Build the CUDA back end if the toolkit is found" ON)
option(GRADPIPE_ALL_GPUS "Compile for every GPU from sm_75 on, as a release does" OFF)
option(GRADPIPE_MPI "Run on several ranks if MPI is found" ON)
option(GRADPIPE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(GRADPIPE_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON) # the program and the library are linked from the same objects
include(GNUInstallDirs)

find_program(CCACHE ccache)
foreach(language C CXX CUDA)
  if(CCACHE AND NOT DEFINED CMAKE_${language}_COMPILER_LAUNCHER)
    set(CMAKE_${language}_COMPILER_LAUNCHER "${CCACHE}")
  endif()
endforeach()

if(SKBUILD)
  execute_process(COMMAND "${PROJECT_SOURCE_DIR}/scripts/dependencies" --for-pip COMMAND_ERROR_IS_FATAL ANY)
endif()
find_package(PkgConfig REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)
find_package(PNG 1.6.22 REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(Lua 5.4 EXACT REQUIRED)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(FFTW REQUIRED IMPORTED_TARGET fftw3 fftw3f)
foreach(library fftw3_threads fftw3f_threads) # for the planner's lock
  find_library(FFTW_${library} ${library} HINTS ${FFTW_fftw3_LIBDIR} REQUIRED)
  target_link_libraries(PkgConfig::FFTW INTERFACE ${FFTW_${library}})
endforeach()
pkg_check_modules(SLEEF REQUIRED IMPORTED_TARGET sleef>=3.5)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET libdeflate liblzf liblz4 libzstd blosc libzip)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.11)
pkg_check_modules(EXPAT REQUIRED IMPORTED_TARGET expat)
pkg_check_modules(ICU REQUIRED IMPORTED_TARGET icu-uc)
pkg_check_modules(XXHASH REQUIRED libxxhash>=0.8) # for its header
pkg_check_modules(OPENBLAS REQUIRED openblas) # for its header: the library is loaded at first use
pkg_check_modules(NETCDF REQUIRED netcdf) # it too is loaded at first use
if(GRADPIPE_MPI)
  find_package(MPI COMPONENTS C) # likewise
endif()
include(cmake/gemmi.cmake)
if(GRADPIPE_CUDA)
  include(cmake/cuda.cmake)
endif()

# No contraction, so that a result depends neither on what is fused nor on the CPU's vector level.
# Integers wrap, as in NumPy. Vectors are passed only to inlined functions, so their calling convention is moot.
set(c_options -ffp-contract=off -fno-math-errno -fno-trapping-math -fwrapv -fno-semantic-interposition
    -Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wno-unused-parameter -Wno-missing-field-initializers -Wno-psabi
    $<$<BOOL:${GRADPIPE_WERROR}>:-Werror>)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_options}>")
add_compile_definitions(_DEFAULT_SOURCE $<$<BOOL:${CMAKE_CUDA_COMPILER}>:GP_WITH_CUDA>)
if(GRADPIPE_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:C>:-fsanitize=address,undefined;-fno-sanitize-recover=all;-O1;-g1>"
                      $<$<COMPILE_LANG_AND_ID:C,Clang>:-Wno-pass-failed>)
  add_compile_definitions(GP_SANITIZED)
  add_link_options(-fsanitize=address,undefined)
endif()

add_subdirectory(engine)
add_subdirectory(kernels)
add_subdirectory(ops)

# The same objects serve tests/fuzz. Only what parses is traced for it, as tracing slows arithmetic several times.
if(GRADPIPE_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL Clang)
  file(GLOB parsers engine/core/*.c engine/io/*.c engine/recipe/*.c engine/input/*.c engine/lower/*.c ops/formats/*.c)
  set_property(SOURCE ${parsers} DIRECTORY engine ops APPEND PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
endif()

file(GLOB command_line CONFIGURE_DEPENDS engine/cli/*.c)
add_executable(gradpipe ${command_line})
target_include_directories(gradpipe PRIVATE engine)
target_link_libraries(gradpipe PRIVATE PkgConfig::JANSSON PkgConfig::ICU)
set_target_properties(gradpipe PROPERTIES ENABLE_EXPORTS ON) # for plugins
add_library(gradpipe_library SHARED ops/catalog.c)
target_include_directories(gradpipe_library PRIVATE ops)
set_target_properties(gradpipe_library PROPERTIES OUTPUT_NAME gradpipe VERSION ${PROJECT_VERSION} SOVERSION 1
                      EXCLUDE_FROM_ALL ${GRADPIPE_SANITIZE})
# Unlike a RUNPATH, an RPATH leaves the host's own in force. So in a conda environment, the system's older libstdc++ is
# not loaded in the place of the one that PyTorch needs.
target_link_options(gradpipe_library PRIVATE LINKER:--disable-new-dtags)
foreach(target gradpipe gradpipe_library)
  target_link_libraries(${target} PRIVATE gradpipe_ops gradpipe_engine)
  # Programs and plugins call functions that nothing here does.
  set_target_properties(${target} PROPERTIES LINK_LIBRARY_OVERRIDE_gradpipe_engine WHOLE_ARCHIVE)
  if(NOT GRADPIPE_SANITIZE) # whose replacements for malloc and longjmp must be exported too
    target_link_options(${target} PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/packaging/exports.map")
  endif()
endforeach()
if(NOT GRADPIPE_SANITIZE)
  add_subdirectory(packaging)
  add_subdirectory(python)
endif()

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
