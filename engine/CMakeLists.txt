file(GLOB sources CONFIGURE_DEPENDS */*.c)
list(FILTER sources EXCLUDE REGEX "/cli/")
if(CMAKE_CUDA_COMPILER)
  list(FILTER sources EXCLUDE REGEX "/cuda_absent\\.c$")
  list(APPEND sources device/cuda_interpreter.cu device/cuda_unpack.cu)
  set_source_files_properties(device/cuda_interpreter.cu PROPERTIES COMPILE_OPTIONS --fmad=false) # as NVRTC's
else()
  list(FILTER sources EXCLUDE REGEX "/device/cuda[a-z_]*\\.c$")
  list(APPEND sources device/cuda_absent.c)
endif()

# Recipes, scripts and what NVRTC includes are compiled in, so the program needs no file beside it.
file(GLOB_RECURSE shipped CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" ../lua/*.lua ../pipelines/*.yaml
     ../kernels/*.rtc.*)
list(PREPEND shipped engine/device/cuda_prelude.cuh engine/ir/scalar_helpers.h engine/report/style.css
     engine/recipe/schema.json engine/script/persist.lua engine/script/sandbox.lua)
list(TRANSFORM shipped PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE shipped_paths)
add_custom_command(
  OUTPUT shipped_files.c
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DFILES=${shipped}" -DOUTPUT=shipped_files.c
          -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
  DEPENDS ${shipped_paths} "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
  VERBATIM)

add_custom_target(commit BYPRODUCTS commit.c
                  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" -DOUTPUT=commit.c
                          -P "${PROJECT_SOURCE_DIR}/cmake/commit.cmake" VERBATIM)

add_library(gradpipe_engine STATIC ${sources} shipped_files.c commit.c)
target_include_directories(gradpipe_engine PUBLIC include PRIVATE .)
target_include_directories(gradpipe_engine SYSTEM PRIVATE ${LUA_INCLUDE_DIR} ${OPENBLAS_INCLUDE_DIRS}
                           ${XXHASH_INCLUDE_DIRS})
target_compile_definitions(gradpipe_engine PRIVATE H5_USE_110_API GRADPIPE_VERSION="${PROJECT_VERSION}"
                           OPENBLAS_DIRECTORY="${OPENBLAS_LIBDIR}")
target_link_libraries(gradpipe_engine PRIVATE HDF5::HDF5 PkgConfig::YAML PkgConfig::FFTW PkgConfig::CODECS ZLIB::ZLIB
                      PNG::PNG PkgConfig::JANSSON PkgConfig::ICU ${LUA_LIBRARIES} OpenMP::OpenMP_C ${CMAKE_DL_LIBS} m)

# Defines PREFIX_LIBRARY as the library's versioned name, and PREFIX_DIRECTORY as where it is now.
function(load_at_first_use prefix library)
  file(REAL_PATH "${library}" file)
  cmake_path(GET file PARENT_PATH directory)
  cmake_path(GET file FILENAME name)
  string(REGEX MATCH "^.*\\.so(\\.[0-9]+)?" name "${name}")
  target_include_directories(gradpipe_engine SYSTEM PRIVATE ${ARGN})
  target_compile_definitions(gradpipe_engine PRIVATE ${prefix}_LIBRARY="${name}" ${prefix}_DIRECTORY="${directory}")
endfunction()

load_at_first_use(NETCDF "${NETCDF_LIBDIR}/libnetcdf.so" ${NETCDF_INCLUDEDIR})
if(GRADPIPE_MPI AND MPI_C_FOUND)
  set(mpi_libraries ${MPI_C_LIBRARIES})
  list(FILTER mpi_libraries INCLUDE REGEX "/libmpi[^/]*\\.so")
  list(GET mpi_libraries 0 mpi_library)
  load_at_first_use(MPI "${mpi_library}" ${MPI_C_INCLUDE_DIRS})
endif()

# Only the runtime is linked, and statically: the program starts without a driver or the CUDA libraries.
if(CMAKE_CUDA_COMPILER)
  list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
  target_compile_definitions(gradpipe_engine PRIVATE CUDA_ARCHITECTURES="${architectures}"
                             CUDA_LIBRARY_DIRECTORY="${CUDAToolkit_LIBRARY_DIR}")
  target_link_libraries(gradpipe_engine PRIVATE CUDA::cudart_static)
endif()
