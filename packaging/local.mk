# How other builds find the library: pkg-config, CMake and autoconf.
pkgconfigdir = $(libdir)/pkgconfig
cmakedir = $(libdir)/cmake/mtpool
aclocaldir = $(datadir)/aclocal

pkgconfig_DATA = packaging/mtpool.pc
if BUILD_SHARED
pkgconfig_DATA += packaging/mtpool-malloc.pc
endif
cmake_DATA = packaging/mtpool-config.cmake packaging/mtpool-config-version.cmake
dist_aclocal_DATA = m4/mtpool.m4

CLEANFILES += $(pkgconfig_DATA) $(cmake_DATA)
EXTRA_DIST += packaging/debian.sh packaging/mtpool.pc.in packaging/mtpool-malloc.pc.in \
	packaging/mtpool-config.cmake.in packaging/mtpool-config-version.cmake.in

# Only make knows the directories in full: configure leaves ${prefix} in them.
fill_template = $(MKDIR_P) packaging && $(SED) \
	-e 's|@prefix[@]|$(prefix)|g' \
	-e 's|@libdir[@]|$(libdir)|g' \
	-e 's|@includedir[@]|$(includedir)|g' \
	-e 's|@VERSION[@]|$(VERSION)|g' \
	-e 's|@POINTER_BYTES[@]|$(POINTER_BYTES)|g' \
	-e 's|@ABI_CPPFLAGS[@]|$(ABI_CPPFLAGS)|g'

# Directories under the prefix are written relative to it, for pkg-config --define-prefix.
fill_pkgconfig = $(fill_template) -e 's|dir=$(prefix)/|dir=$${prefix}/|'

packaging/mtpool.pc: packaging/mtpool.pc.in Makefile
	$(AM_V_GEN)$(fill_pkgconfig) $(srcdir)/$@.in >$@
packaging/mtpool-malloc.pc: packaging/mtpool-malloc.pc.in Makefile
	$(AM_V_GEN)$(fill_pkgconfig) $(srcdir)/$@.in >$@
packaging/mtpool-config.cmake: packaging/mtpool-config.cmake.in Makefile
	$(AM_V_GEN)$(fill_template) $(srcdir)/$@.in >$@
packaging/mtpool-config-version.cmake: packaging/mtpool-config-version.cmake.in Makefile
	$(AM_V_GEN)$(fill_template) $(srcdir)/$@.in >$@

# Automake removes only files, and these directories are ours alone.
uninstall-hook:
	for dir in '$(DESTDIR)$(cmakedir)' '$(DESTDIR)$(docdir)'; do \
		test ! -d "$$dir" || find "$$dir" -depth -type d -empty -delete; \
	done
