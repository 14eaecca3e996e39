# CASEBOOK holds the runner's arguments; CASEBOOK=--help lists them.
.PHONY: casebook
casebook: all-am tests/gpu/libhold.la
	@FL_BUILD='$(abs_top_builddir)' NVCC='$(NVCC)' $(PYTHON) -B $(srcdir)/casebook/run.py \
		$(CASEBOOK) || test $$? = 77

EXTRA_DIST += \
	casebook/cases \
	casebook/catalog.py \
	casebook/run.py \
	casebook/runner.py \
	casebook/saved.py \
	casebook/scoring.py \
	casebook/tables.py \
	casebook/tools.py
