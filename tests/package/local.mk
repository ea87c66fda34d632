if BUILD_SHARED
if BUILD_STATIC
tests_suite_SOURCES += tests/package/abi_test.c
endif
endif

EXTRA_DIST += tests/package/exports.txt
