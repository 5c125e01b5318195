file(GLOB typed CONFIGURE_DEPENDS */*.c)
if(CMAKE_CUDA_COMPILER)
  file(GLOB cuda CONFIGURE_DEPENDS */*.cu)
  list(APPEND typed ${cuda})
  # NAME.portable.c serves both back ends: nvcc sees it through a file that only includes it.
  file(GLOB portable CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */*.portable.c)
  foreach(source IN LISTS portable)
    file(CONFIGURE OUTPUT "${source}u" CONTENT "#include \"${source}\"\n")
    list(APPEND typed "${CMAKE_CURRENT_BINARY_DIR}/${source}u")
  endforeach()
endif()

# A kernel is compiled once for each precision, unless it has no use for `real`.
set(untyped_names
    "/(argsort|copy_rows|cumsum|image_fft|line_fft|lu\\.portable|search(_generated|_library|_planes|_tiles)?)\\.cu?$")
set(untyped ${typed})
list(FILTER untyped INCLUDE REGEX "${untyped_names}")
list(FILTER typed EXCLUDE REGEX "${untyped_names}")

add_library(gradpipe_kernels STATIC ${untyped})
foreach(bits 32 64)
  add_library(gradpipe_kernels_${bits} OBJECT ${typed})
  target_compile_definitions(gradpipe_kernels_${bits} PRIVATE REAL_BITS=${bits})
  target_sources(gradpipe_kernels PRIVATE $<TARGET_OBJECTS:gradpipe_kernels_${bits}>)
endforeach()
foreach(target gradpipe_kernels gradpipe_kernels_32 gradpipe_kernels_64)
  target_include_directories(${target} PUBLIC . ../engine/include)
  target_link_libraries(${target} PRIVATE OpenMP::OpenMP_C m)
endforeach()
