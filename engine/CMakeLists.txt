# Each folder is a layer, which may use only those that it names here, and what they use. It is also linked as a
# library of its own, against those alone, so that a call upwards does not build.
add_library(engine_options INTERFACE)
target_include_directories(engine_options INTERFACE include .)
target_include_directories(engine_options SYSTEM INTERFACE ${LUA_INCLUDE_DIR} ${OPENBLAS_INCLUDE_DIRS}
                           ${XXHASH_INCLUDE_DIRS})
target_compile_definitions(engine_options INTERFACE H5_USE_110_API OPENBLAS_DIRECTORY="${OPENBLAS_LIBDIR}")
target_compile_options(engine_options INTERFACE -UNDEBUG) # a broken invariant must not become a wrong result
target_link_libraries(engine_options INTERFACE HDF5::HDF5 PkgConfig::YAML PkgConfig::FFTW PkgConfig::SLEEF
                      PkgConfig::CODECS ZLIB::ZLIB PNG::PNG PkgConfig::JANSSON PkgConfig::ICU ${LUA_LIBRARIES}
                      OpenMP::OpenMP_C ${CMAKE_DL_LIBS} m)

add_library(gradpipe_engine STATIC)
target_include_directories(gradpipe_engine PUBLIC include)
target_link_libraries(gradpipe_engine PRIVATE engine_options)

function(layer name)
  cmake_parse_arguments(layer "" "" USES ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "${unbuilt}")
  add_library(engine_${name} OBJECT ${sources})
  target_link_libraries(engine_${name} PRIVATE engine_options)
  target_sources(gradpipe_engine PRIVATE $<TARGET_OBJECTS:engine_${name}>)
  if(NOT GRADPIPE_SANITIZE) # whose own symbols are left to the program
    list(TRANSFORM layer_USES PREPEND layer_)
    add_library(layer_${name} SHARED $<TARGET_OBJECTS:engine_${name}>)
    target_link_libraries(layer_${name} PUBLIC ${layer_USES} PRIVATE engine_options)
    target_link_options(layer_${name} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

if(CMAKE_CUDA_COMPILER)
  set(unbuilt "/device/cuda_absent\\.c$")
else()
  set(unbuilt "/device/cuda[a-z_]*\\.c$")
endif()
if(NOT (GRADPIPE_MPI AND MPI_C_FOUND))
  string(APPEND unbuilt "|/comm/mpi_ranks\\.c$")
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64) # sleef.h declares a level's functions only where it is enabled
  set_source_files_properties(device/cpu_loops_avx2.c PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(device/cpu_loops_avx512.c PROPERTIES COMPILE_OPTIONS
                              "-mavx512f;-mavx512bw;-mavx512dq;-mavx512vl;-mprefer-vector-width=512")
else()
  string(APPEND unbuilt "|/device/cpu_loops_avx[0-9]+\\.c$")
endif()

layer(core)
layer(recipe USES core)
layer(io USES core)
layer(comm USES core)
layer(ir USES core)
layer(autodiff USES ir)
layer(device USES ir)
layer(report USES ir)
layer(input USES ir io)
layer(plan USES device)
layer(exec USES plan comm)
layer(script USES exec)
layer(lower USES exec input recipe)
layer(solve USES lower autodiff script)
layer(store USES solve report)
layer(commands USES store)
layer(api USES commands)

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
target_sources(engine_core PRIVATE shipped_files.c commit.c)
target_compile_definitions(engine_core PRIVATE GRADPIPE_VERSION="${PROJECT_VERSION}")

# Defines PREFIX_LIBRARY as the library's versioned name, and PREFIX_DIRECTORY as where it is now.
function(load_at_first_use prefix library)
  file(REAL_PATH "${library}" file)
  cmake_path(GET file PARENT_PATH directory)
  cmake_path(GET file FILENAME name)
  string(REGEX MATCH "^.*\\.so(\\.[0-9]+)?" name "${name}")
  target_include_directories(engine_options SYSTEM INTERFACE ${ARGN})
  target_compile_definitions(engine_options INTERFACE ${prefix}_LIBRARY="${name}" ${prefix}_DIRECTORY="${directory}")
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
  target_sources(engine_device PRIVATE device/cuda_interpreter.cu device/cuda_post.cu device/cuda_unpack.cu)
  set_source_files_properties(device/cuda_interpreter.cu PROPERTIES COMPILE_OPTIONS --fmad=false) # as NVRTC's
  list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
  target_compile_definitions(engine_device PRIVATE CUDA_ARCHITECTURES="${architectures}"
                             CUDA_LIBRARY_DIRECTORY="${CUDAToolkit_LIBRARY_DIR}")
  target_link_libraries(engine_options INTERFACE CUDA::cudart_static)
else()
  target_sources(engine_device PRIVATE device/cuda_absent.c)
endif()
