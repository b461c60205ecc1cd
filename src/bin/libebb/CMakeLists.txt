file(GLOB sources CONFIGURE_DEPENDS *.c)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(libebb SHARED ${sources})
set_target_properties(libebb PROPERTIES OUTPUT_NAME ebb VERSION ${PROJECT_VERSION} SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR} LINK_DEPENDS ${exports})
target_include_directories(libebb PUBLIC ${CMAKE_SOURCE_DIR}/include)
target_link_libraries(libebb PRIVATE layers)
# It is never unloaded, since RocksDB's threads and the destructors of thread-local data outlast a close.
target_link_options(libebb PRIVATE LINKER:--version-script=${exports},-z,nodelete,-z,defs)
