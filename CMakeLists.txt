cmake_minimum_required(VERSION 3.25)
project(ebb VERSION 0.1.0 LANGUAGES C CXX)

set(EBB_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

set(CMAKE_C_STANDARD 17)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF) # Or no standard is named, and clang-tidy assumes an older one.
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE EBB_VERSION="${PROJECT_VERSION}")
add_compile_options(-g -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wvla -Wno-missing-field-initializers
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
                    $<$<COMPILE_LANGUAGE:CXX>:-Wmissing-declarations>)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
add_link_options(LINKER:-z,relro,-z,now,--as-needed,--gc-sections)
if(EBB_SANITIZE)
    add_compile_options(-O1 -g1 -fsanitize=${EBB_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${EBB_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBS REQUIRED IMPORTED_TARGET
                  libbson-1.0 libpcre2-8 icu-i18n icu-uc libxxhash libzstd snappy zlib libisal libcrypto libssl
                  liblz4 yajl)
pkg_check_modules(RAFT REQUIRED raft=0.22.1) # Exactly: log/ reads its structs and works round its faults.
pkg_check_modules(RAFT_NEEDS REQUIRED IMPORTED_TARGET libuv liblz4)
pkg_check_modules(DAEMON REQUIRED IMPORTED_TARGET yaml-0.1 libsystemd libmicrohttpd)
pkg_check_modules(CURSES REQUIRED IMPORTED_TARGET ncursesw)
pkg_check_modules(MONGOC REQUIRED IMPORTED_TARGET libmongoc-1.0)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
# RocksDB is the one that ./dev has built, or else the system's.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS scripts/rocksdb.sh)
execute_process(COMMAND bash -c "source scripts/rocksdb.sh && printf %s \"$ROCKSDB_PREFIX\""
                WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} OUTPUT_VARIABLE rocksdb_prefix)
list(APPEND CMAKE_PREFIX_PATH ${rocksdb_prefix})
unset(ROCKSDB_FOUND CACHE)
pkg_check_modules(ROCKSDB REQUIRED rocksdb>=9.10)
# Linked statically, libraft lets the package install where only an older one is to be had.
find_library(RAFT_ARCHIVE NAMES libraft.a raft HINTS ${RAFT_LIBRARY_DIRS} REQUIRED)
find_library(CCTZ_LIBRARY cctz REQUIRED)
find_library(S2_LIBRARY s2 REQUIRED)
# S2 tells its version only in the name of its file. The definition of a 2dsphere index names it.
file(REAL_PATH ${S2_LIBRARY} s2_file)
string(REGEX MATCH "[0-9][0-9.]*$" s2_version ${s2_file})
# Intel's decimal library, in the variant that takes values, the rounding mode and the flags as arguments.
find_library(DECIMAL_LIBRARY bidgcc000 REQUIRED)

find_library(STEMMER_ARCHIVE libstemmer.a REQUIRED)
set(stop_words ${CMAKE_BINARY_DIR}/generated/stop_words.h)
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/generated)
# Now and not in the build, so that clang-tidy finds the header too.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS scripts/stop-words.pl ${STEMMER_ARCHIVE})
execute_process(COMMAND perl ${CMAKE_SOURCE_DIR}/scripts/stop-words.pl ${STEMMER_ARCHIVE} ${stop_words}
                COMMAND_ERROR_IS_FATAL ANY)
set_source_files_properties(src/doc/text/language.c PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_BINARY_DIR}/generated)

file(GLOB_RECURSE layer_sources CONFIGURE_DEPENDS src/*.c src/*.cc)
list(FILTER layer_sources EXCLUDE REGEX "/src/bin/[a-z]+/([a-z]+/)?[^/]*$")
add_library(layers STATIC ${layer_sources})
# One compilation serves the programs and libebb. With hidden names, calls are as direct as in a program.
set_target_properties(layers PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden
                      CXX_VISIBILITY_PRESET hidden)
target_include_directories(layers PUBLIC src)
target_include_directories(layers SYSTEM PUBLIC ${ROCKSDB_INCLUDE_DIRS} ${RAFT_INCLUDE_DIRS})
target_link_libraries(layers PUBLIC ${ROCKSDB_LDFLAGS} PkgConfig::LIBS ${CCTZ_LIBRARY} ${DECIMAL_LIBRARY}
                      ${S2_LIBRARY} ${STEMMER_ARCHIVE} Threads::Threads stdc++ m)
# Or uthash would call exit() and utlist assert(), which a library must not do to its host.
target_compile_options(layers PUBLIC -DNDEBUG "-Duthash_fatal(cause)=memory_exhausted()")
# A sanitizer changes the layout of Abseil's containers, which this file shares with the S2 library.
set_source_files_properties(src/doc/geo/s2.cc PROPERTIES COMPILE_OPTIONS -fno-sanitize=all
                            COMPILE_DEFINITIONS S2_VERSION="${s2_version}")
# For a program that opens a member of a replica set: see log/raft/consensus.h.
add_library(layers_with_raft INTERFACE)
target_link_libraries(layers_with_raft INTERFACE layers ${RAFT_ARCHIVE} PkgConfig::RAFT_NEEDS)

# The assembler copies the status page's files in, which the compiler's list of dependencies does not show.
file(GLOB page_files CONFIGURE_DEPENDS src/server/http/page/*)
set_source_files_properties(src/server/http/page.c PROPERTIES OBJECT_DEPENDS "${page_files}")

file(GLOB ebbd_sources CONFIGURE_DEPENDS src/bin/ebbd/*.c src/bin/ebbd/*.cc)
add_executable(ebbd ${ebbd_sources})
target_link_libraries(ebbd PRIVATE layers_with_raft PkgConfig::DAEMON)

# The tool takes only helpers and the store from the layers, so the linker leaves out the engine and its libraries.
file(GLOB_RECURSE ebb_sources CONFIGURE_DEPENDS src/bin/ebb/*.c)
add_executable(ebb ${ebb_sources})
target_link_libraries(ebb PRIVATE layers PkgConfig::MONGOC PkgConfig::CURSES)

add_subdirectory(src/bin/libebb)

file(GLOB load_sources CONFIGURE_DEPENDS bench/load/*.c)
add_executable(ebb_load EXCLUDE_FROM_ALL ${load_sources})
target_link_libraries(ebb_load PRIVATE PkgConfig::MONGOC Threads::Threads)
add_executable(ebb_floor EXCLUDE_FROM_ALL bench/floor.c bench/load/documents.c)
target_link_libraries(ebb_floor PRIVATE layers)

add_subdirectory(packaging)

enable_testing()
file(GLOB support_sources CONFIGURE_DEPENDS tests/unit/support/*.c)
add_library(test_support STATIC EXCLUDE_FROM_ALL ${support_sources})
target_include_directories(test_support PUBLIC tests/unit)
target_link_libraries(test_support PUBLIC layers PkgConfig::CMOCKA)

add_custom_target(unit_tests)
file(GLOB test_sources CONFIGURE_DEPENDS tests/unit/*_test.c)
foreach(source ${test_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} EXCLUDE_FROM_ALL ${source})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
    target_link_libraries(${name} PRIVATE test_support)
    add_dependencies(unit_tests ${name})
    add_test(NAME ${name} COMMAND ${name})
endforeach()
target_link_libraries(raft_log_test PRIVATE layers_with_raft)
target_link_libraries(library_test PRIVATE libebb)
target_link_libraries(full_disk_test PRIVATE libebb)
set_tests_properties(full_disk_test PROPERTIES SKIP_RETURN_CODE 77)

add_subdirectory(tests/fuzz)
