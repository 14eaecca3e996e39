EXTRA_DIST += tests/unit/unit.h

if HAVE_CMOCKA
unit_tests = \
	tests/unit/test_arena \
	tests/unit/test_fault_line \
	tests/unit/test_range_map \
	tests/unit/test_scanner \
	tests/unit/test_text \
	tests/unit/test_unwind
check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)
tests_unit_test_arena_LDADD = libcore.la $(CMOCKA_LIBS)
tests_unit_test_fault_line_LDADD = libcommon.la $(CMOCKA_LIBS)
tests_unit_test_range_map_LDADD = libcore.la $(CMOCKA_LIBS)
tests_unit_test_range_map_LDFLAGS = -Wl,--wrap=malloc
tests_unit_test_scanner_LDADD = libcli.la $(CMOCKA_LIBS)
tests_unit_test_text_LDADD = libcommon.la $(CMOCKA_LIBS)
tests_unit_test_unwind_LDADD = libcore.la $(CMOCKA_LIBS)
endif
