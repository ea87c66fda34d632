# The man pages are cut from these pages as the project is built, so neither form can go stale.
MAN_SOURCES = docs/interface.md docs/settings.md docs/stress.md
COMMAND_PAGES = docs/mtpool-stress.1
CALL_PAGES = docs/mtpool.3 docs/mtpool_alloc.3 docs/mtpool_free.3 docs/mtpool_usable_size.3 \
	docs/MTPOOL_NEW.3 docs/mtpool_hook_malloc.3 docs/mtpool_set_oom_handler.3 docs/mtpool_trim.3 \
	docs/mtpool_compact.3 docs/mtpool_set_option.3 docs/mtpool_get_stats.3 \
	docs/mtpool_write_profile.3 docs/mtpool_objpool_create.3 docs/mtpool_arena_create.3
TOPIC_PAGES = docs/mtpool-settings.7
MAN_PAGES = $(COMMAND_PAGES) $(CALL_PAGES) $(TOPIC_PAGES)

# A tarball has them ready. A clone without lowdown is installed without them.
EXTRA_DIST += docs/man.sh $(MAN_PAGES)
if HAVE_MAN_PAGES
man1_MANS = $(COMMAND_PAGES)
man3_MANS = $(CALL_PAGES)
man7_MANS = $(TOPIC_PAGES)
endif

.PHONY: man-pages
man-pages: $(MAN_PAGES)

if HAVE_LOWDOWN
CLEANFILES += $(MAN_PAGES)
$(MAN_PAGES): docs/man.sh $(MAN_SOURCES) configure.ac
	$(AM_V_GEN)$(MKDIR_P) docs && (cd $(srcdir) && \
		LOWDOWN='$(LOWDOWN)' $(SHELL) docs/man.sh $(@F) $(VERSION) $(MAN_SOURCES)) >$@.new && \
		mv $@.new $@
else
$(MAN_PAGES):
	@echo 'The man pages need lowdown: install it and configure again.' >&2; exit 1
endif

# Prints "PAGE ALIAS" for each further name in the NAME of the pages that a rule depends on.
list_man_aliases = for page in $^; do \
	for name in $$($(SED) -n '/^\.SH NAME/{n; s/ \\- .*//; s/^[^,]*//; s/,//gp;}' $$page); do \
		echo "$${page\#\#*/} $$name.3"; done; done

install-data-local: $(man3_MANS)
	$(list_man_aliases) | while read -r page alias; do \
		$(MKDIR_P) '$(DESTDIR)$(man3dir)' && \
		echo ".so man3/$$page" >'$(DESTDIR)$(man3dir)'/$$alias && \
		chmod 644 '$(DESTDIR)$(man3dir)'/$$alias || exit; done

uninstall-local: $(man3_MANS)
	$(list_man_aliases) | while read -r page alias; do rm -f '$(DESTDIR)$(man3dir)'/$$alias; done

dist_doc_DATA = $(MAN_SOURCES) docs/arenas.md docs/jemalloc.md \
	docs/cxx.md docs/debugging.md docs/dropin.md docs/recipes.md \
	docs/architecture.md docs/benchmarks.md docs/building.md docs/memory.md docs/profiling.md \
	docs/server.md docs/tuning.md CHANGELOG.md

examplesdir = $(docdir)/examples
dist_examples_DATA = docs/examples/arena.c docs/examples/bugs.c docs/examples/evicting_cache.c \
	docs/examples/hello.c docs/examples/leaky_server.c docs/examples/lua_hook.c \
	docs/examples/object_pool.c docs/examples/sqlite_hook.c docs/examples/statistics.c

plotsdir = $(docdir)/plots
dist_plots_DATA = docs/plots/bursts.svg docs/plots/heap.png docs/plots/sizes.svg \
	docs/plots/speed.svg docs/plots/threads.svg

# The examples, which tests/docs/ runs.
check_PROGRAMS += docs/examples/arena
docs_examples_arena_LDADD = libmtpool.la
check_PROGRAMS += docs/examples/bugs docs/examples/evicting_cache docs/examples/hello \
	docs/examples/leaky_server docs/examples/object_pool docs/examples/statistics
docs_examples_bugs_LDADD = libmtpool.la
docs_examples_bugs_LDFLAGS = $(AM_LDFLAGS) -no-install
docs_examples_evicting_cache_LDADD = libmtpool.la
docs_examples_hello_LDADD = libmtpool.la
docs_examples_object_pool_LDADD = libmtpool.la
docs_examples_statistics_LDADD = libmtpool.la

if HAVE_LUA
check_PROGRAMS += docs/examples/lua_hook
endif
docs_examples_lua_hook_LDADD = libmtpool.la -llua5.4

if HAVE_SQLITE
check_PROGRAMS += docs/examples/sqlite_hook
endif
docs_examples_sqlite_hook_LDADD = libmtpool.la -lsqlite3
