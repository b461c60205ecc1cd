# A linker script; see stand_ins.c.
find_path(RAFT_INCLUDE raft.h HINTS ${RAFT_INCLUDE_DIRS} REQUIRED)
file(READ ${RAFT_INCLUDE}/raft.h core_header)
file(READ ${RAFT_INCLUDE}/raft/uv.h uv_header)
string(REGEX MATCHALL "raft_[a-z0-9_]+[(]" raft_calls "${core_header} ${uv_header}")
list(REMOVE_DUPLICATES raft_calls)
list(JOIN raft_calls "" raft_calls)
string(REGEX REPLACE "([^(]+)[(]" "PROVIDE(\\1 = stand_in_for_raft);\n" for_raft "${raft_calls}")
file(CONFIGURE OUTPUT stand_ins.ld
     CONTENT "${for_raft}exit = stand_in_for_exit;\n__assert_fail = stand_in_for_assert;\n")

file(GLOB sources CONFIGURE_DEPENDS *.c)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(libebb SHARED ${sources})
set_target_properties(libebb PROPERTIES OUTPUT_NAME ebb VERSION ${PROJECT_VERSION} SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR} LINK_DEPENDS ${exports})
target_include_directories(libebb PUBLIC ${CMAKE_SOURCE_DIR}/include)
target_link_libraries(libebb PRIVATE layers ${CMAKE_CURRENT_BINARY_DIR}/stand_ins.ld)
# It is never unloaded, since RocksDB's threads and the destructors of thread-local data outlast a close.
target_link_options(libebb PRIVATE LINKER:--version-script=${exports},-z,nodelete)
