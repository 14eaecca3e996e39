
if HAVE_CMOCKA
check_PROGRAMS += tests/unit/test_fault_line tests/unit/test_scanner
TESTS += tests/unit/test_fault_line tests/unit/test_scanner
tests_unit_test_fault_line_LDADD = libcommon.la $(CMOCKA_LIBS)
tests_unit_test_scanner_LDADD = libcli.la $(CMOCKA_LIBS)
endif
