tests_suite_SOURCES += tests/docs/examples_test.c tests/docs/manual_test.c
EXTRA_DIST += tests/docs/check_manual.sh

# The prototypes of the manual, compiled beside the header's own: a difference is an error.
check_PROGRAMS += tests/docs/prototypes
nodist_tests_docs_prototypes_SOURCES = tests/docs/prototypes.c
tests_docs_prototypes_CPPFLAGS = $(AM_CPPFLAGS) -DMTPOOL_NO_INLINE
tests/docs/prototypes.c: docs/interface.md
	$(AM_V_GEN)$(MKDIR_P) tests/docs && { \
		printf '#include <mtpool.h>\n#undef mtpool_get_stats\nint main(void) { return 0; }\n' && \
		$(SED) -n '/^```c$$/,/^```$$/{/^```/!p;}' $(srcdir)/docs/interface.md; } >$@
CLEANFILES += tests/docs/prototypes.c
