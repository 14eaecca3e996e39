EXTRA_DIST += tests/e2e/harness.py

command_tests = tests/e2e/test_explain.py tests/e2e/test_symbolize.py
TESTS += $(command_tests)
EXTRA_DIST += $(command_tests) tests/e2e/forge.py
