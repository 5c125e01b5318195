# A suite for each folder of pytest files, a test for each cmocka file, the tests on reference data, and the GPU gate.
set(GRADPIPE_PYTHON python3 CACHE STRING "A Python with the packages of tests/requirements.txt")
set(pytest "${GRADPIPE_PYTHON}" -B -m pytest -q --tb=short --gradpipe $<TARGET_FILE:gradpipe>)

function(add_suite name label)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  # pytest ends with 5 if it selected nothing.
  set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT 1200 SKIP_RETURN_CODE 5)
endfunction()

file(GLOB modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */test_*.py)
list(TRANSFORM modules REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  add_suite(${folder} cpu ${pytest} tests/${folder} -m "not reference$<$<BOOL:${GRADPIPE_SANITIZE}>: and not heavy>")
endforeach()

if(NOT GRADPIPE_SANITIZE)
  add_suite(reference_data cpu ${pytest} tests -m reference)
  set_tests_properties(reference_data PROPERTIES COST 1000 SKIP_REGULAR_EXPRESSION "needs the reference data")
endif()

if(CMAKE_CUDA_COMPILER)
  add_suite(gpu_gate gpu tests/gpu_gate $<TARGET_FILE:gradpipe> ${pytest} tests)
  set_tests_properties(gpu_gate PROPERTIES RUN_SERIAL ON)
endif()

pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(CMOCKA_FOUND)
  file(GLOB sources CONFIGURE_DEPENDS */test_*.c)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    add_executable(${name} "${source}")
    target_include_directories(${name} PRIVATE ../engine)
    target_link_libraries(${name} PRIVATE gradpipe_ops gradpipe_engine PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES LABELS cpu)
  endforeach()
endif()
