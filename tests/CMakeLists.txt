find_library(CMOCKA_LIBRARY cmocka DOC "Debian: libcmocka-dev")
if(NOT CMOCKA_LIBRARY)
  message(FATAL_ERROR "cmocka was not found: run tools/test, which installs it")
endif()

# Each file is a program. They link the objects, so that they can reach what is not exported.
file(GLOB programs CONFIGURE_DEPENDS c/test_*.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE objects ${CMOCKA_LIBRARY})
  target_compile_definitions(${name} PRIVATE TESTDATA="${PROJECT_SOURCE_DIR}/testdata")
  add_test(NAME ${name} COMMAND ${name})
endforeach()

foreach(call access close fallocate64 fchmod fchown fstat64 fsync linkat lstat64 open64 pread64
             realpath rename stat64 unlink write)
  target_link_options(test_io_faults PRIVATE LINKER:--wrap=${call})
endforeach()

# The tests build the examples against an installation. This shows them to the linters.
file(GLOB examples CONFIGURE_DEPENDS ../docs/examples/*.c)
add_library(examples OBJECT EXCLUDE_FROM_ALL ${examples})
target_include_directories(examples PRIVATE ../include)

# test_faults.py runs this on its models.
add_executable(allocations faults/allocations.c)
target_link_libraries(allocations PRIVATE objects)

# And test_verify_run.py this.
add_executable(verifying faults/verifying.c)
target_link_libraries(verifying PRIVATE onnxsurgeon)

# Only fuzz/run builds these, with clang. Elsewhere they are there for the linters.
foreach(name model recipe log npy)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL fuzz/${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE objects -fsanitize=fuzzer m)
endforeach()
target_compile_definitions(fuzz_log PRIVATE TESTDATA="${PROJECT_SOURCE_DIR}/testdata")
