cmake_minimum_required(VERSION 3.14)
project(onnxsurgeon VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Rewrites ONNX models so that they compute the same and runtimes accept them")

include(GNUInstallDirs)

option(OSG_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(OSG_TESTS "Build the C tests, which need cmocka" OFF)
option(OSG_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Without contraction, a folded constant has the same bits on every processor.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
                    -ffp-contract=off)
# Calls within the library, and to libc, then take no detour.
add_compile_options(-fno-semantic-interposition -fno-plt)
add_compile_definitions(_XOPEN_SOURCE=700 _DEFAULT_SOURCE _FILE_OFFSET_BITS=64)
if(OSG_WERROR)
  add_compile_options(-Werror)
endif()
if(OSG_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_file(ONNX_PROTO onnx/onnx.proto DOC "ONNX's schema (Debian: libonnx-dev)")
find_program(PROTOC_C protoc-c DOC "protobuf-c's compiler (Debian: protobuf-c-compiler)")
find_library(PROTOBUF_C_LIBRARY protobuf-c DOC "Debian: libprotobuf-c-dev")
find_library(YAML_LIBRARY yaml DOC "Debian: libyaml-dev")
foreach(needed ONNX_PROTO PROTOC_C PROTOBUF_C_LIBRARY YAML_LIBRARY)
  if(NOT ${needed})
    message(FATAL_ERROR "${needed} was not found: run tools/setup, or give -D${needed}=PATH")
  endif()
endforeach()

set(generated ${PROJECT_BINARY_DIR}/generated)
include(lib/io/schema.cmake)
write_schema(${ONNX_PROTO} ${generated}/onnx.proto)
add_custom_command(
  OUTPUT ${generated}/onnx.pb-c.c ${generated}/onnx.pb-c.h
  COMMAND ${PROTOC_C} --c_out=. onnx.proto
  WORKING_DIRECTORY ${generated}
  DEPENDS ${generated}/onnx.proto)
add_custom_target(schema DEPENDS ${generated}/onnx.pb-c.h)

# The built-in recipes become byte arrays: a string literal may be too long for a compiler.
file(GLOB recipes CONFIGURE_DEPENDS passes/recipes/*.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${recipes})
foreach(recipe ${recipes})
  get_filename_component(name ${recipe} NAME_WE)
  file(READ ${recipe} bytes HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
  string(APPEND recipe_rows "    {\"${name}\", (const char[]){${bytes}0}},\n")
endforeach()
configure_file(passes/builtin_recipes.c.in ${generated}/builtin_recipes.c @ONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS lib/*.c passes/*.c)
add_library(objects OBJECT ${sources} ${generated}/onnx.pb-c.c ${generated}/builtin_recipes.c)
add_dependencies(objects schema)
target_include_directories(objects PUBLIC include lib passes)
target_include_directories(objects SYSTEM PUBLIC ${generated})
target_compile_definitions(objects PRIVATE OSG_VERSION="${PROJECT_VERSION}")
target_link_libraries(objects PUBLIC ${PROTOBUF_C_LIBRARY} ${YAML_LIBRARY} ${CMAKE_DL_LIBS} m
                      -pthread)

add_library(onnxsurgeon SHARED)
target_link_libraries(onnxsurgeon PRIVATE objects)
target_include_directories(onnxsurgeon INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# The library calls its own exported functions directly.
target_link_options(onnxsurgeon PRIVATE LINKER:-Bsymbolic-functions
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/lib/exports.map)
set_target_properties(onnxsurgeon PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

file(GLOB cli_sources CONFIGURE_DEPENDS tools/cli/*.c)
add_executable(cli ${cli_sources})
target_link_libraries(cli PRIVATE onnxsurgeon ${CMAKE_DL_LIBS} m)
# The installed command finds the library relative to itself, so any prefix works.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(cli PROPERTIES OUTPUT_NAME onnxsurgeon INSTALL_RPATH "$ORIGIN/${bin_to_lib}")

# Prints the operator table, for its test and its page in the docs.
add_executable(operators tools/operators.c)
target_link_libraries(operators PRIVATE objects)

include(tools/package/install.cmake)
include(tools/python/wheel.cmake)

if(OSG_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
