# gemmi's headers take minutes to compile with full optimisation, which reading a file does not need.
file(GLOB bridge CONFIGURE_DEPENDS bridge/*.cpp)
add_library(gradpipe_bridge STATIC ${bridge})
target_include_directories(gradpipe_bridge PRIVATE .)
target_compile_options(gradpipe_bridge PRIVATE -Og -Wall -Wextra -Wno-missing-field-initializers
                       $<$<BOOL:${GRADPIPE_WERROR}>:-Werror>)
target_link_libraries(gradpipe_bridge PRIVATE gemmi)

file(GLOB sources CONFIGURE_DEPENDS *.c */*.c)
add_library(gradpipe_ops STATIC ${sources})
target_include_directories(gradpipe_ops PUBLIC .)
target_link_libraries(gradpipe_ops PRIVATE gradpipe_bridge gradpipe_kernels gradpipe_engine OpenMP::OpenMP_C m)
target_link_libraries(gradpipe_ops PRIVATE TIFF::TIFF PkgConfig::EXPAT PkgConfig::JANSSON)
