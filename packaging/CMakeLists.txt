# What cmake --install installs. debian/ makes the package from that.
include(GNUInstallDirs)
set(data_folder ${CMAKE_INSTALL_DATADIR}/ebb)

install(TARGETS ebbd ebb libebb)
install(FILES ../include/ebb.h TYPE INCLUDE)
install(FILES ebb.conf ebb.service ebb.rules.yml DESTINATION ${data_folder})
install(FILES ../README.md ../CHANGELOG.md TYPE DOC)
install(DIRECTORY ../docs ../examples TYPE DOC)

# It names its folders from where it lies, so it holds under any --prefix.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(ebb.pc.in ebb.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ebb.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

file(GLOB man_sections CONFIGURE_DEPENDS man/*.inc)
add_custom_command(OUTPUT man1/ebbd.1
                   COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man/make-pages ${CMAKE_BINARY_DIR} ${PROJECT_VERSION} man1
                   DEPENDS ebbd ebb man/make-pages ${man_sections})
add_custom_target(man_pages ALL DEPENDS man1/ebbd.1)
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/man1 TYPE MAN)
