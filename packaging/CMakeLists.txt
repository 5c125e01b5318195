# Installing, and the packages. No path of the prefix is written into any file, so it can be moved.
include(CMakePackageConfigHelpers)

add_executable(describe_command_line describe_command_line.c ../engine/cli/arguments.c)
target_include_directories(describe_command_line PRIVATE ../engine ../engine/include)
target_compile_definitions(describe_command_line PRIVATE GRADPIPE_VERSION="${PROJECT_VERSION}")
add_custom_command(
  OUTPUT gradpipe.1 completion
  COMMAND describe_command_line man > gradpipe.1
  COMMAND describe_command_line bash > completion
  COMMAND "${CMAKE_COMMAND}" -E cat "${CMAKE_CURRENT_SOURCE_DIR}/completion.bash" >> completion
  DEPENDS describe_command_line completion.bash)
add_custom_target(command_line_help ALL DEPENDS gradpipe.1 completion)

# A plugin links nothing: it finds the gp_ functions in whichever of the program and the library loads it.
add_library(gradpipe_plugin INTERFACE)
file(GLOB headers CONFIGURE_DEPENDS ../engine/include/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
foreach(header IN LISTS headers)
  file(READ "${header}" text)
  string(REGEX MATCHALL "\n(const |struct )*[a-z0-9_]+ (\\*const )?\\**gp_[a-z0-9_]+\\(" declarations "${text}")
  list(TRANSFORM declarations REPLACE ".*[ *](gp_[a-z0-9_]+)\\($" "OFFER(\\1)\n")
  string(APPEND offers ${declarations})
endforeach()
file(CONFIGURE OUTPUT public_functions.h CONTENT "${offers}")
add_library(gradpipe_symbols MODULE plugin_symbols.c)
target_include_directories(gradpipe_symbols PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(gradpipe_symbols PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(gradpipe_symbols PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}") # beside the library
add_dependencies(gradpipe_library gradpipe_symbols)
install(TARGETS gradpipe_symbols LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
set_target_properties(gradpipe_plugin PROPERTIES EXPORT_NAME plugin)
set_target_properties(gradpipe_library PROPERTIES EXPORT_NAME gradpipe)
set_target_properties(gradpipe PROPERTIES EXPORT_NAME program)
set_target_properties(gradpipe gradpipe_library PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON) # as for a conda environment
install(TARGETS gradpipe gradpipe_library gradpipe_plugin EXPORT gradpipe INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY ../engine/include/ TYPE INCLUDE)

install(EXPORT gradpipe NAMESPACE gradpipe:: FILE gradpipe-config.cmake DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/gradpipe")
write_basic_package_version_file(gradpipe-config-version.cmake COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH prefix_from_pkgconfig "/${CMAKE_INSTALL_LIBDIR}/pkgconfig" /)
string(REGEX REPLACE "/$" "" prefix_from_pkgconfig "${prefix_from_pkgconfig}")
configure_file(gradpipe.pc.in gradpipe.pc @ONLY)

set(made "${CMAKE_CURRENT_BINARY_DIR}")
install(FILES "${made}/gradpipe-config-version.cmake" DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/gradpipe")
install(FILES "${made}/gradpipe.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
install(FILES "${made}/gradpipe.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES "${made}/completion" DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions" RENAME gradpipe)
# The program has the recipes and scripts within it. These copies are for reading.
install(DIRECTORY ../examples ../lua ../pipelines DESTINATION "${CMAKE_INSTALL_DATADIR}/gradpipe")
install(PROGRAMS ../scripts/export_weights.py DESTINATION "${CMAKE_INSTALL_DATADIR}/gradpipe/scripts")
install(DIRECTORY ../docs TYPE DOC)
install(FILES ../README.md ../CHANGELOG.md ../LICENSE TYPE DOC)

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME "gradpipe-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_CONTACT "The gradpipe project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are loaded at first use, so dpkg-shlibdeps cannot see them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libopenblas0, netcdf-bin") # the library's own package changes its name
set(CPACK_DEBIAN_PACKAGE_SUGGESTS openmpi-bin)
include(CPack)
